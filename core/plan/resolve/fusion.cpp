#include "core/plan/resolve/fusion.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// Whole parts stay declared, and a range within one part is no longer fused.
void slice_parts(Fusion& fusion, std::size_t d, const Shape& parts, std::int64_t begin, std::int64_t end)
{
    Shape kept;
    bool are_whole = true;
    std::int64_t at = 0;
    for (const std::int64_t part : parts) {
        if (const std::int64_t size = std::min(at + part, end) - std::max(at, begin); size > 0) {
            kept.push_back(size);
            are_whole = are_whole && size == part;
        }
        at += part;
    }
    if (kept.size() > 1 || parts.empty()) {
        fusion[d] = are_whole ? kept : Shape{};
    }
}

/// A dimension lives on if one of its size has as many indices outside it. Equal parts may become a dimension.
void reshape_parts(Fusion& fusion, std::size_t d, const Shape& parts, const Shape& from, const Shape& to)
{
    const std::int64_t outer = element_count(Shape(from.begin(), from.begin() + static_cast<std::ptrdiff_t>(d)));
    const bool are_equal = !parts.empty() && std::ranges::count(parts, parts.front()) == std::ssize(parts);
    std::int64_t new_outer = 1;
    for (std::size_t e = 0; e < to.size(); new_outer *= to[e++]) {
        if (new_outer == outer && to[e] == from[d]) {
            fusion.emplace(e, parts);
            return;
        }
        if (new_outer == outer && are_equal && to[e] == std::ssize(parts)) {
            return;
        }
        if (to[e] > 1 && new_outer < outer * from[d] && new_outer * to[e] > outer) {
            fusion[e] = {};
        }
    }
}

Shape joined_parts(const Derivation& step, std::span<const Fusion> inputs, std::size_t d)
{
    Shape all;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const Shape own = inputs[i].contains(d) ? inputs[i].at(d) : Shape{step.inputs[i]->shape[d]};
        if (own.empty() || (d != step.dimension && i > 0 && own != all)) {
            return {};
        }
        if (d == step.dimension || i == 0) {
            all.insert(all.end(), own.begin(), own.end());
        }
    }
    return all;
}

} // namespace

Fusion fusion_of(const Layout& layout)
{
    Fusion fusion;
    for (std::size_t d = 0; !layout.is_listed() && d < layout.dimensions.size(); ++d) {
        if (layout.dimensions[d].fused_parts.size() > 1) {
            fusion[d] = layout.dimensions[d].fused_parts;
        }
    }
    return fusion;
}

Fusion fusion_after(const Derivation& step, std::span<const Fusion> inputs)
{
    using enum Derivation::Step;
    const Shape& from = step.inputs.front()->shape;
    Fusion fusion;
    for (const Fusion& input : inputs) {
        for (const auto& [d, parts] : input) {
            if (d >= from.size()) { // The layout of a damaged leaf need not fit it.
                continue;
            }
            if (step.step == Transpose) {
                fusion[std::ranges::find(step.axes, d) - step.axes.begin()] = parts;
            } else if (step.step == Reshape) {
                reshape_parts(fusion, d, parts, from, step.shape);
            } else if (step.step == Slice) {
                slice_parts(fusion, d, parts, step.offset[d], step.offset[d] + step.shape[d]);
            } else if (step.step == Pad) {
                fusion[d] = step.shape[d] == from[d] ? parts : Shape{};
            } else if (!fusion.contains(d)) {
                fusion[d] = joined_parts(step, inputs, d);
            }
        }
    }
    return fusion;
}

} // namespace shardscope
