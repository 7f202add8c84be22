#include "core/run/compute/computed_source.hpp"

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/run/compute/evaluation.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace shardscope::compute {
namespace {

/// Drops the tensors that no slot needs, and numbers the others anew.
void prune(std::vector<ComputedTensor>& tensors, std::vector<Slot>& slots)
{
    std::vector<bool> is_needed(tensors.size());
    std::vector<LeafRef*> uses;
    const auto use = [&](LeafRef& tensor) {
        if (tensor.source == computed_here) {
            is_needed[tensor.leaf] = true;
            uses.push_back(&tensor);
        }
    };
    for (Slot& slot : slots) {
        if (slot.data) {
            use(*slot.data);
        }
    }
    for (std::size_t i = tensors.size(); i-- > 0;) {
        if (is_needed[i]) {
            std::ranges::for_each(tensors[i].operands, use);
        }
    }
    std::vector<std::size_t> positions(tensors.size());
    for (std::size_t i = 1; i < tensors.size(); ++i) {
        positions[i] = positions[i - 1] + (is_needed[i - 1] ? 1 : 0);
    }
    for (LeafRef* tensor : uses) {
        tensor->leaf = positions[tensor->leaf];
    }
    std::size_t next = 0;
    for (ComputedTensor& tensor : std::exchange(tensors, {})) {
        if (is_needed[next++]) {
            tensors.push_back(std::move(tensor));
        }
    }
}

/// How much of the inputs is read for the whole of each tensor.
class ReadCounter {
public:
    explicit ReadCounter(const Table& table) : table_(table)
    {
        for (const ComputedTensor& tensor : table.record.tensors) {
            long double bytes = 0;
            for (const Piece& piece : tensor.pieces) {
                bytes += piece.is_fill ? 0 : share_of(tensor.operands[piece.origin.leaf], piece.from.element_count());
            }
            if (tensor.operation == Operation::View) {
                bytes = tensor.type.size_bytes();
            } else if (tensor.operation != Operation::Gather) {
                for (const LeafRef operand : tensor.operands) {
                    bytes += of(operand);
                }
            }
            // These go through their first operand once more, for its maxima or its norms.
            if (tensor.operation == Operation::Fp8Codes ||
                (tensor.operation == Operation::LowRank && tensor.operands.size() == 4)) {
                bytes += of(tensor.operands.front());
            }
            computed_.push_back(static_cast<std::uint64_t>(bytes));
        }
    }

    [[nodiscard]] std::uint64_t of(LeafRef tensor) const
    {
        return tensor.source == computed_here ? computed_[tensor.leaf] : table_.type_of(tensor).size_bytes();
    }

private:
    [[nodiscard]] long double share_of(LeafRef tensor, std::int64_t elements) const
    {
        return static_cast<long double>(of(tensor)) * elements /
               std::max<std::int64_t>(element_count(table_.type_of(tensor).shape), 1);
    }

    const Table& table_;
    std::vector<std::uint64_t> computed_;
};

/// A tie lasts only between tensors that are still the same.
void keep_true_ties(const Table& table, std::vector<Slot>& slots)
{
    std::map<std::pair<LeafRef, std::optional<int>>, const Slot*> firsts;
    const bool has_ties = std::ranges::any_of(slots, [](const Slot& slot) { return slot.leaf.tied_to.has_value(); });
    for (Slot& slot : has_ties ? std::span(slots) : std::span<Slot>()) {
        const bool was_tied = std::exchange(slot.leaf.tied_to, {}).has_value();
        if (slot.data && slot.leaf.has_data()) {
            const auto [first, is_new] = firsts.try_emplace({table.first_of_tied(*slot.data), slot.leaf.rank}, &slot);
            slot.leaf.tied_to = was_tied && !is_new ? std::optional(first->second->leaf.path) : std::nullopt;
        }
    }
}

class ComputedSource final : public Source {
public:
    ComputedSource(Checkpoint checkpoint, std::vector<SourcePtr> inputs)
        : Source(std::move(checkpoint)), sources_(evaluating(this->checkpoint().computed, std::move(inputs)))
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        const LeafRef data = checkpoint().computed->data.at(leaf);
        return sources_.at(data.source)->stored(data.leaf);
    }

    [[nodiscard]] std::vector<Message> file_faults(bool reads_data, const std::function<void()>& poll) const override
    {
        return checkpoint().computed->opened->file_faults(reads_data, poll);
    }

private:
    std::vector<SourcePtr> sources_;
};

} // namespace

SourcePtr source_of(Table table, Tree tree)
{
    Computation& record = table.record;
    prune(record.tensors, tree.slots);
    keep_true_ties(table, tree.slots);
    const ReadCounter reads(table);
    Checkpoint checkpoint = std::move(tree.frame);
    for (Slot& slot : tree.slots) {
        slot.result.saved_bytes = slot.data ? reads.of(*slot.data) : 0;
        record.data.push_back(slot.data.value_or(LeafRef{}));
        record.results.push_back(std::move(slot.result));
        checkpoint.leaves.push_back(std::move(slot.leaf));
    }
    record.opened = table.inputs.front();
    checkpoint.computed = std::make_shared<const Computation>(std::move(record));
    return std::make_shared<ComputedSource>(std::move(checkpoint), std::move(table.inputs));
}

} // namespace shardscope::compute
