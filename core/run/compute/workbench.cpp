#include "core/run/compute/workbench.hpp"

#include "core/families/config.hpp"
#include "core/model/damage.hpp"
#include "core/plan/lower/lowering.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::compute {

Checkpoint Tree::checkpoint() const
{
    Checkpoint whole = frame;
    whole.leaves.reserve(slots.size());
    for (const Slot& slot : slots) {
        whole.leaves.push_back(slot.leaf);
    }
    return whole;
}

Tree Table::add_input(const SourcePtr& source)
{
    Tree tree{source->checkpoint()};
    inputs.push_back(source);
    record.inputs.push_back({tree.frame.location, tree.frame.fingerprint});
    record.checkpoints.emplace_back(source, &source->checkpoint());
    tree.slots.reserve(tree.frame.leaves.size());
    for (Leaf& leaf : std::exchange(tree.frame.leaves, {})) {
        const std::size_t position = tree.slots.size();
        const auto data = leaf.has_data() && leaf.type ? std::optional(LeafRef{inputs.size(), position}) : std::nullopt;
        tree.slots.push_back({std::move(leaf), data, {.opened = position}});
    }
    return tree;
}

LeafRef Table::add(ComputedTensor tensor)
{
    record.tensors.push_back(std::move(tensor));
    return {computed_here, record.tensors.size() - 1};
}

LeafRef Table::gather(DerivationPtr derivation, std::vector<LeafRef> operands, DType dtype)
{
    ComputedTensor tensor{
        .type = {dtype, derivation->shape}, .operands = std::move(operands), .pieces = pieces_of(*derivation)};
    tensor.derivation = std::move(derivation);
    return add(std::move(tensor));
}

LeafRef Table::recast(LeafRef tensor, const TensorType& type)
{
    if (type_of(tensor) == type) {
        return tensor;
    }
    const DerivationPtr saved = derive({.shape = type_of(tensor).shape});
    return gather(saved->shape == type.shape
                      ? saved
                      : derive({.step = Derivation::Step::Reshape, .shape = type.shape, .inputs = {saved}}),
                  {tensor}, type.dtype);
}

const TensorType& Table::type_of(LeafRef tensor) const
{
    return tensor.source == computed_here
               ? record.tensors.at(tensor.leaf).type
               : inputs.at(tensor.source - 1)->checkpoint().leaves.at(tensor.leaf).type.value();
}

LeafRef Table::first_of_tied(LeafRef tensor) const
{
    if (tensor.source == computed_here) {
        return tensor;
    }
    const Checkpoint& input = inputs.at(tensor.source - 1)->checkpoint();
    const Leaf& leaf = input.leaves.at(tensor.leaf);
    const auto first = leaf.tied_to
                           ? std::ranges::find_if(input.leaves,
                                                  [&](const Leaf& each) {
                                                      return each.path == leaf.tied_to && each.rank == leaf.rank &&
                                                             each.type == leaf.type && each.has_data();
                                                  })
                           : input.leaves.end();
    return first != input.leaves.end() ? LeafRef{tensor.source, static_cast<std::size_t>(first - input.leaves.begin())}
                                       : tensor;
}

void Table::give(Slot& slot, LeafRef data, std::string change) const
{
    Leaf& leaf = slot.leaf;
    const TensorType& type = type_of(data);
    if (leaf.kind != LeafKind::Tensor) {
        leaf = {.path = leaf.path, .rank = leaf.rank};
    } else if (leaf.type && leaf.type->shape != type.shape) {
        leaf.layout = replicated_layout();
    }
    leaf.type = type;
    slot.data = data;
    slot.result.is_computed = true;
    slot.result.changes.push_back(std::move(change));
}

void Table::consume(Slot& slot, const Leaf& into)
{
    slot.is_spent = true;
    record.spent.push_back({.path = slot.leaf.path, .reason = fmt::format("into '{}'", into.path)});
}

void Table::notify(Message message, Notice::Level level)
{
    record.notices.push_back({level, std::move(message)});
}

void Table::pass_on_notices(const Checkpoint& input)
{
    for (const Notice& notice : notices_of(input)) {
        if (notice.level != Notice::Level::Note || notice.message.remedies().empty()) {
            record.notices.push_back(notice);
        }
    }
}

void Table::change_config(const std::string& key, const Json& value)
{
    std::erase_if(record.config_changes, [&](const ConfigChange& change) { return change.key == key; });
    record.config_changes.push_back({key, value.is_null() ? "" : value.dump()});
}

Json config_beside(const Checkpoint& source)
{
    Json config = source.location.empty() ? Json() : families::find_config(source, "").json;
    return config.is_object() ? config : Json::object();
}

Json setting_of(const Json& config, const char* key)
{
    const Json text = config.value("text_config", Json());
    return config.value(key, text.is_object() ? text.value(key, Json()) : Json());
}

bool is_plain_float(DType dtype)
{
    return class_of(dtype) == DTypeClass::Float && width_bits(dtype) >= 16;
}

} // namespace shardscope::compute
