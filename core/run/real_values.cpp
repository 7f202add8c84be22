#include "core/run/real_values.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/model/kernels/ggml.hpp"
#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/quantised.hpp"
#include "core/run/compute/computed_source.hpp"
#include "core/run/compute/dequantising.hpp"
#include "core/run/compute/torch_quantised.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace shardscope {
namespace {

bool is_quantised_opaque(const Leaf& leaf)
{
    return compute::is_torch_quantised(leaf) ||
           (leaf.kind == LeafKind::Opaque && leaf.opaque_shape && ggml_type_named(leaf.opaque_type) != nullptr);
}

/// True of the weights of every scheme, and false of a plain checkpoint's counters, masks and random state. It spares
/// that the index of names which find_quantised builds.
bool may_hold_codes(const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Opaque) {
        return is_quantised_opaque(leaf);
    }
    if (leaf.kind != LeafKind::Tensor || !leaf.type) {
        return false;
    }
    const DType dtype = leaf.type->dtype;
    if (class_of(dtype) == DTypeClass::Float || class_of(dtype) == DTypeClass::Packed) {
        return width_bits(dtype) <= 8;
    }
    constexpr auto endings = std::to_array<std::string_view>({"weight", "packed", "blocks", "data"});
    return std::ranges::any_of(endings, [&](std::string_view ending) { return leaf.path.ends_with(ending); });
}

} // namespace

RealValues real_values_of(const SourcePtr& saved, DType dtype, const Shape& block)
{
    RealValues real{.saved = saved, .source = saved};
    if (saved->checkpoint().format != "gguf" && std::ranges::none_of(saved->checkpoint().leaves, may_hold_codes)) {
        return real;
    }
    compute::Table table;
    compute::Tree tree = table.add_input(saved);
    compute::dequantise(table, tree, dtype, block);
    for (const compute::Slot& slot : tree.slots) {
        if (!slot.result.conflict.empty()) {
            real.conflicts.emplace(slot.result.opened.value(), slot.result.conflict);
        } else if (!slot.result.changes.empty()) {
            real.changes.emplace(slot.result.opened.value(), join(slot.result.changes, "; "));
        }
    }
    if (!real.changes.empty()) {
        real.positions.resize(saved->checkpoint().leaves.size());
        for (std::size_t i = 0; i < tree.slots.size(); ++i) {
            real.positions[tree.slots[i].result.opened.value()] = i;
        }
        real.notices.push_back(
            {Notice::Level::Note, say("Showing the real values of {}, as {}.",
                                      count_of(real.changes.size(), "quantised weight"), name_of(dtype))});
        real.source = as_if_saved(compute::source_of(std::move(table), std::move(tree)));
    }
    if (!real.conflicts.empty()) {
        real.notices.push_back({Notice::Level::Warning,
                                say("Showing {} as stored: {}.", count_of(real.conflicts.size(), "quantised weight"),
                                    real.conflicts.begin()->second)});
    }
    return real;
}

std::vector<std::size_t> dequantisable_weights(const Checkpoint& checkpoint)
{
    if (std::ranges::none_of(checkpoint.leaves, may_hold_codes)) {
        return {};
    }
    std::set<std::size_t> weights;
    for (std::size_t i = 0; i < checkpoint.leaves.size(); ++i) {
        if (is_quantised_opaque(checkpoint.leaves[i])) {
            weights.insert(i);
        }
    }
    for (const Quantised& group : find_quantised(checkpoint)) {
        if (group.scheme == "MXFP4" || group.scheme == "torchao" ||
            (group.scheme.starts_with("scaled ") &&
             compute::is_fp8(checkpoint.leaves[group.weight].type.value().dtype))) {
            weights.insert(group.weight);
        }
    }
    return {weights.begin(), weights.end()};
}

Notice stored_codes_note(std::string_view treatment, const Message& weights)
{
    return {Notice::Level::Note,
            say("{} as stored: {}; for the real values, use {}.", treatment, weights, remedy("dequantize", "float32"))};
}

} // namespace shardscope
