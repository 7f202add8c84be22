#include "core/plan/resolve/packed.hpp"

namespace shardscope {
namespace {

// These two name every member, so that one which is added cannot be lost: the bindings would no longer compile.

bool can_pack(const Leaf& leaf, const Leaf& saved)
{
    const auto& [path, kind, type, layout, rank, value, opaque_type, opaque_shape, tied_to, damage, hints,
                 damage_details] = leaf;
    return type && saved.type && type->shape == saved.type->shape && rank == saved.rank &&
           std::holds_alternative<std::monostate>(value) && opaque_type.empty() && !opaque_shape && !tied_to &&
           damage.empty() && hints == saved.hints && damage_details.empty();
}

bool can_pack(const Draft& draft)
{
    const auto& [leaf, saved, origin, verdict, equal_copies, reason, problem, is_omitted, is_unwanted, flat_path,
                 derivation, other_names, changes, named_by, may_resize, has_cast_rule, has_fixed_layout, fusion,
                 is_computed, has_fixed_dtype, is_cut_short, needs_repacking, state_dict_path] = draft;
    return saved != nullptr && origin && can_pack(leaf, *saved) && equal_copies.empty() && !problem && !is_unwanted &&
           !derivation && other_names.empty() && changes.empty() && !may_resize && !has_fixed_layout &&
           fusion.empty() && !is_computed && !has_fixed_dtype && !is_cut_short && !needs_repacking && !state_dict_path;
}

} // namespace

PackedDrafts::PackedDrafts(std::vector<Draft> drafts)
{
    items_.reserve(drafts.size());
    for (Draft& draft : drafts) {
        if (!can_pack(draft)) {
            items_.push_back({.whole = std::make_unique<const Draft>(std::move(draft))});
            continue;
        }
        const bool has_names = draft.leaf.path != draft.saved->path || draft.flat_path || draft.named_by != nullptr;
        items_.push_back(
            {.names = has_names ? std::make_unique<const Names>(
                                      Names{std::move(draft.leaf.path), std::move(draft.flat_path), draft.named_by})
                                : nullptr,
             .saved = draft.saved,
             .origin = draft.origin.value_or(LeafRef{}),
             .layout = std::move(draft.leaf.layout),
             .reason = &*reasons_.insert(draft.reason).first,
             .verdict = draft.verdict,
             .kind = draft.leaf.kind,
             .dtype = draft.leaf.type->dtype,
             .has_cast_rule = draft.has_cast_rule,
             .is_omitted = draft.is_omitted});
    }
}

Draft PackedDrafts::operator[](std::size_t position) const
{
    const Item& item = items_[position];
    if (item.whole) {
        return *item.whole;
    }
    const Leaf& saved = *item.saved;
    return {.leaf = {.path = item.names ? item.names->path : saved.path,
                     .kind = item.kind,
                     .type = TensorType{item.dtype, saved.type->shape},
                     .layout = item.layout,
                     .rank = saved.rank,
                     .hints = saved.hints},
            .saved = &saved,
            .origin = item.origin,
            .verdict = item.verdict,
            .reason = *item.reason,
            .is_omitted = item.is_omitted,
            .flat_path = item.names ? item.names->flat_path : std::nullopt,
            .named_by = item.names ? item.names->named_by : nullptr,
            .has_cast_rule = item.has_cast_rule};
}

} // namespace shardscope
