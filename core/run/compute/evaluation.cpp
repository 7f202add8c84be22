#include "core/run/compute/evaluation.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/say.hpp"
#include "core/run/compute/operations.hpp"
#include "core/run/engine/pieced_tensor.hpp"

#include <utility>

namespace shardscope::compute {
namespace {

/// A leaf of one dimension of bytes.
class LeafBytes final : public ByteSource {
public:
    LeafBytes(SourcePtr source, std::shared_ptr<const TensorReader> reader, bool is_cursor)
        : source_(std::move(source)), reader_(std::move(reader)), is_cursor_(is_cursor), cursor_(*reader_, scratch_)
    {
    }

    [[nodiscard]] Message name() const override { return file_name(source_->checkpoint().location); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return reader_->type().size_bytes(); }
    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        return std::make_unique<LeafBytes>(source_, reader_, true);
    }
    void check_whole() const override { reader_->finish(); }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        if (is_cursor_) {
            cursor_.read({{static_cast<std::int64_t>(offset_bytes)}, {std::ssize(out)}}, out);
        } else {
            open_cursor()->read_at(offset_bytes, out);
        }
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        reader_->forecast({{static_cast<std::int64_t>(offset_bytes)}, {static_cast<std::int64_t>(size_bytes)}}, out);
    }

private:
    SourcePtr source_;
    std::shared_ptr<const TensorReader> reader_;
    bool is_cursor_;
    mutable Buffer scratch_;
    mutable TensorCursor cursor_;
};

Checkpoint leaves_for(const Computation& computation)
{
    Checkpoint table{.location = computation.inputs.front().location};
    for (const ComputedTensor& tensor : computation.tensors) {
        table.leaves.push_back({.path = std::to_string(table.leaves.size()), .type = tensor.type});
    }
    return table;
}

class TableSource final : public Source, public std::enable_shared_from_this<TableSource> {
public:
    TableSource(std::shared_ptr<const Computation> computation, std::vector<SourcePtr> inputs)
        : Source(leaves_for(*computation)), computation_(std::move(computation)), inputs_(std::move(inputs))
    {
    }

    [[nodiscard]] std::vector<SourcePtr> all() const
    {
        std::vector<SourcePtr> sources{shared_from_this()};
        sources.insert(sources.end(), inputs_.begin(), inputs_.end());
        return sources;
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        const ComputedTensor& tensor = computation_->tensors.at(leaf);
        std::vector<SourcePtr> sources = all();
        if (tensor.operation == Operation::Gather) {
            std::vector<Piece> pieces = tensor.pieces;
            for (Piece& piece : pieces) {
                piece.origin = piece.is_fill ? LeafRef{} : tensor.operands.at(piece.origin.leaf);
            }
            return pieced_tensor(std::move(sources), tensor.type, std::move(pieces));
        }
        if (tensor.operation == Operation::View) {
            const auto [source, position] = tensor.operands.front();
            const auto reader = std::make_shared<const TensorReader>(*sources.at(source), position);
            return single_chunk(tensor.type.shape,
                                {std::make_shared<LeafBytes>(sources[source], reader, false),
                                 static_cast<std::uint64_t>(tensor.sizes.back()),
                                 Shape(tensor.sizes.begin(), tensor.sizes.end() - 1)},
                                reader->is_sequential());
        }
        return operated_tensor(tensor, std::move(sources));
    }

private:
    std::shared_ptr<const Computation> computation_;
    std::vector<SourcePtr> inputs_;
};

} // namespace

std::vector<SourcePtr> evaluating(std::shared_ptr<const Computation> computation, std::vector<SourcePtr> inputs)
{
    return std::make_shared<const TableSource>(std::move(computation), std::move(inputs))->all();
}

} // namespace shardscope::compute
