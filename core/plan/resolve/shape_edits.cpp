#include "core/plan/resolve/shape_edits.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shardscope {
namespace {

using Step = Derivation::Step;

constexpr std::int64_t max_unstacked = 100'000;

void refuse_edit(Draft& draft, const char* rule, const Message& why)
{
    draft.conflict(
        say("{} is {}, so {} cannot apply: {}", named(draft.leaf), describe(*draft.leaf.type), option_name(rule), why));
}

/// A layout does not outlast a change of shape, unless the caller puts one back.
/// A step that names its inputs comes with their `fusions`.
void apply(Draft& draft, Derivation step, std::string_view what, std::vector<Fusion> fusions = {})
{
    with_leaf_named(draft.leaf, [&] { validate(TensorType{draft.leaf.type->dtype, step.shape}); });
    if (step.inputs.empty()) {
        step.inputs = {draft.derived()};
        fusions = {draft.fusion};
    }
    draft.fusion = fusion_after(step, fusions);
    draft.leaf.type->shape = step.shape;
    draft.leaf.layout = replicated_layout();
    draft.derivation = derive(std::move(step));
    if (!what.empty()) {
        draft.changes.emplace_back(what);
    }
}

Draft slice_of(const Draft& draft, std::size_t dimension, std::int64_t begin, std::int64_t size, std::string_view what)
{
    Draft part = draft;
    Box box = Box::whole(draft.leaf.type->shape);
    box.offset[dimension] = begin;
    box.shape[dimension] = size;
    apply(part, {.step = Step::Slice, .shape = box.shape, .offset = box.offset}, what);
    return part;
}

} // namespace

void transpose(Draft& draft, const std::vector<std::size_t>& axes)
{
    const Shape shape = draft.leaf.type->shape;
    if (axes.size() != shape.size()) {
        refuse_edit(draft, "transpose", fmt::format("it names {}", count_of(axes.size(), "dimension")));
        return;
    }
    Layout layout = draft.leaf.layout->is_listed() ? Layout{} : *draft.leaf.layout;
    auto cuts = std::exchange(layout.dimensions, {});
    cuts.resize(shape.size());
    Shape turned;
    for (const std::size_t axis : axes) {
        turned.push_back(shape[axis]);
        layout.dimensions.push_back(cuts[axis]);
    }
    apply(draft, {.step = Step::Transpose, .shape = turned, .axes = axes}, "transposed");
    if (!cut_dimensions(layout, turned).empty()) {
        draft.leaf.layout = std::make_shared<const Layout>(std::move(layout));
    }
}

void reshape(Draft& draft, Shape shape)
{
    const std::int64_t elements = element_count(draft.leaf.type->shape);
    const std::string asked = describe(shape);
    const auto rest = std::ranges::find(shape, -1);
    if (rest != shape.end()) {
        *rest = 1;
    }
    with_context(option_name("reshape"), [&] { validate(TensorType{DType::UInt8, shape}); });
    if (rest != shape.end() && element_count(shape) > 0) {
        *rest = elements / element_count(shape);
    }
    if (element_count(shape) != elements) {
        refuse_edit(draft, "reshape", fmt::format("{} does not have {}", asked, count_of(elements, "element")));
        return;
    }
    apply(draft, {.step = Step::Reshape, .shape = shape}, "reshaped");
}

void resize(Draft& draft, const Shape& sizes)
{
    const Shape before = draft.leaf.type->shape;
    if (sizes.size() > before.size()) {
        refuse_edit(draft, "resize", fmt::format("it gives {}", count_of(sizes.size(), "size")));
        return;
    }
    Shape after = before;
    Shape kept = before;
    for (std::size_t d = 0; d < sizes.size(); ++d) {
        after[d] = sizes[d] < 0 ? before[d] : sizes[d];
        kept[d] = std::min(before[d], after[d]);
    }
    const LayoutPtr layout = draft.leaf.layout;
    if (kept != before) {
        draft.is_cut_short = true;
        apply(draft, {.step = Step::Slice, .shape = kept, .offset = Shape(kept.size())},
              fmt::format("cut from {}", describe(before)));
    }
    if (kept != after) {
        apply(draft, {.step = Step::Pad, .shape = after}, fmt::format("padded with zeros from {}", describe(kept)));
    }
    bool keeps_parts = true;
    for (std::size_t d = 0; d < std::min(layout->dimensions.size(), before.size()); ++d) {
        keeps_parts = keeps_parts && (layout->dimensions[d].fused_parts.empty() || before[d] == after[d]);
    }
    if (!layout->is_listed() && layout->cut != CutRule::Exact && keeps_parts) {
        draft.leaf.layout = layout;
    }
}

std::vector<Draft> split(const Draft& draft, std::size_t dimension, Shape sizes)
{
    const Shape& shape = draft.leaf.type->shape;
    if (dimension < shape.size() && sizes.front() < 0) {
        std::ranges::fill(sizes, shape[dimension] / std::ssize(sizes));
    }
    if (dimension >= shape.size() || std::reduce(sizes.begin(), sizes.end()) != shape[dimension]) {
        std::vector<Draft> whole{draft};
        refuse_edit(whole.front(), "split",
                    fmt::format("its parts do not make up a dimension {} of that shape", dimension));
        return whole;
    }
    std::vector<Draft> parts;
    std::int64_t begin = 0;
    for (const std::int64_t size : sizes) {
        parts.push_back(slice_of(draft, dimension, begin, size, "split"));
        begin += size;
    }
    return parts;
}

std::vector<Draft> unstack(const Draft& draft, std::size_t dimension)
{
    Shape shape = draft.leaf.type->shape;
    if (dimension >= shape.size() || shape[dimension] == 0 || shape[dimension] > max_unstacked) {
        std::vector<Draft> whole{draft};
        refuse_edit(whole.front(), "unstack",
                    fmt::format("it has no dimension {} of 1 to {} layers", dimension, max_unstacked));
        return whole;
    }
    const std::int64_t count = shape[dimension];
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(dimension));
    std::vector<Draft> parts;
    for (std::int64_t i = 0; i < count; ++i) {
        apply(parts.emplace_back(slice_of(draft, dimension, i, 1, "unstacked")),
              {.step = Step::Reshape, .shape = shape}, "");
    }
    return parts;
}

Draft concatenate(std::vector<Draft> parts, std::size_t dimension, bool as_new_dimension)
{
    const char* const rule = as_new_dimension ? "stack" : "concat";
    Draft whole = parts.front();
    const TensorType first = *whole.leaf.type;
    if (dimension >= first.shape.size() + (as_new_dimension ? 1 : 0)) {
        refuse_edit(whole, rule, fmt::format("it has no dimension {}", dimension));
        return whole;
    }
    Derivation joined{.step = Step::Concat, .dimension = dimension};
    std::vector<Fusion> fusions;
    for (Draft& part : parts) {
        TensorType like_first = *part.leaf.type;
        if (!as_new_dimension && dimension < like_first.shape.size()) {
            like_first.shape[dimension] = first.shape[dimension];
        }
        if (part.problem) {
            whole.conflict(part.problem->details, part.problem->kind);
        } else if (like_first != first || part.verdict != parts.front().verdict) {
            refuse_edit(whole, rule, say("{} is {}", named(part.leaf), content_of(part.leaf)));
        }
        if (&part != &parts.front()) {
            whole.other_names.push_back(part.saved->path);
            whole.other_names.insert(whole.other_names.end(), part.other_names.begin(), part.other_names.end());
            whole.is_cut_short = whole.is_cut_short || part.is_cut_short;
        }
        if (like_first != first) {
            return whole;
        }
        if (as_new_dimension) {
            Shape shape = first.shape;
            shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(dimension), 1);
            apply(part, {.step = Step::Reshape, .shape = shape}, "");
        }
        const std::int64_t before = joined.inputs.empty() ? 0 : joined.shape[dimension];
        joined.shape = part.leaf.type->shape;
        joined.shape[dimension] = std::min(joined.shape[dimension] + before, max_tensor_bytes + 1);
        joined.inputs.push_back(part.derived());
        fusions.push_back(part.fusion);
    }
    apply(whole, std::move(joined),
          fmt::format("{} from {}", as_new_dimension ? "stacked" : "joined", count_of(parts.size(), "tensor")),
          std::move(fusions));
    return whole;
}

} // namespace shardscope
