#include "core/view/values/diff_text.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/tree/outline.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <functional>
#include <utility>

namespace shardscope {
namespace {

std::string type_text(const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Value) {
        return describe(leaf.value, 40);
    }
    if (leaf.kind == LeafKind::Opaque) {
        return printable(leaf.opaque_type) + ", " + format_bytes(leaf.size_bytes());
    }
    return leaf.type ? describe(*leaf.type) : "?";
}

std::string grouped(std::uint64_t count)
{
    return std::string(trim(count_of(count, " ", " ")));
}

std::string verdict_on(const Diff& diff)
{
    if (diff.is_same()) {
        const bool is_exact =
            std::ranges::none_of(diff.leaves(), [](const LeafDiff& row) { return row.errors && row.errors->absolute; });
        return fmt::format("Same: {} {}.", count_of(diff.leaves().size(), "leaf", "leaves"),
                           diff.structure_only() ? "with equal types and shapes; no value was compared"
                           : is_exact            ? "with equal values"
                                                 : "within the tolerance");
    }
    if (diff.count(Change::Same) == diff.leaves().size()) {
        return fmt::format("Cannot tell: no difference in {}, but not all could be compared.",
                           count_of(diff.leaves().size(), "leaf", "leaves"));
    }
    std::vector<std::string> parts;
    for (const Change change : {Change::Unreadable, Change::Changed, Change::Retyped, Change::Reshaped, Change::Added,
                                Change::Removed, Change::Same}) {
        if (const std::size_t count = diff.count(change); count > 0) {
            parts.push_back(count_of(count, name_of(change), name_of(change)));
        }
    }
    const bool has_damage = std::ranges::any_of(diff.leaves(), [&](const LeafDiff& row) {
        return row.change == Change::Unreadable && !is_unsupported(diff.leaf_of(row)) &&
               !is_unsupported(diff.b().leaves[*row.b]);
    });
    const bool differs = diff.count(Change::Same) + diff.count(Change::Unreadable) < diff.leaves().size();
    return fmt::format("{}: {}.", has_damage ? "Damaged" : differs ? "Different" : "Cannot tell", join(parts, ", "));
}

std::pair<bool, double> weight_of(const LeafDiff& row, DiffOrder order)
{
    if (!row.errors) {
        return {false, -1};
    }
    const ElementErrors& errors = *row.errors;
    if (order == DiffOrder::Differing) {
        return {false, static_cast<double>(errors.differing)};
    }
    const auto& largest = order == DiffOrder::Absolute ? errors.absolute : errors.relative;
    return {errors.not_finite > 0, order == DiffOrder::RelativeNorm ? row.relative_norm.value_or(0)
                                   : largest                        ? largest->error
                                                                    : 0};
}

} // namespace

DiffRowText diff_row_text(const Diff& diff, const LeafDiff& row)
{
    const Leaf& leaf = diff.leaf_of(row);
    DiffRowText text{.change = std::string(name_of(row.change)), .path = printable(leaf.path), .what = type_text(leaf)};
    if (leaf.rank) {
        text.path += fmt::format(" (rank {})", *leaf.rank);
    }
    const Leaf& other = row.b ? diff.b().leaves[*row.b] : leaf;
    const bool are_tensors = leaf.kind == LeafKind::Tensor && other.kind == LeafKind::Tensor && leaf.type && other.type;
    if (are_tensors && row.change == Change::Retyped) {
        text.what = fmt::format("{} → {}", name_of(leaf.type->dtype), name_of(other.type->dtype));
    } else if (are_tensors && row.change == Change::Reshaped && leaf.type->dtype == other.type->dtype) {
        text.what = describe(leaf.type->shape) + " → " + describe(other.type->shape);
    } else if (type_text(other) != text.what) {
        text.what += " → " + type_text(other);
    }
    if (!row.errors) {
        return text;
    }
    const ElementErrors& errors = *row.errors;
    const Shape& shape = leaf.type->shape;
    text.differing = grouped(errors.differing) + " of " + grouped(element_count(shape));
    if (errors.not_finite > 0) {
        text.differing += ", " + grouped(errors.not_finite) + " not finite";
    }
    const auto placed = [&](const ElementErrors::Largest& largest) {
        return fmt::format("{:.3g}{}", largest.error,
                           shape.empty() ? "" : " at " + describe(index_at(shape, largest.position)));
    };
    if (errors.absolute) {
        text.absolute = placed(*errors.absolute);
        text.relative = placed(*errors.relative);
    } else if (errors.first) {
        text.absolute = placed({std::nan(""), *errors.first});
    }
    if (row.relative_norm) {
        text.relative_norm = fmt::format("{:.3g}", *row.relative_norm);
    }
    return text;
}

std::string describe_difference(const Diff& diff, const LeafDiff& row)
{
    const DiffRowText text = diff_row_text(diff, row);
    if (!row.damage.empty()) {
        return printable(row.damage);
    }
    if (text.relative.empty()) {
        return fmt::format("{} · {} · {}", text.path, text.change, text.what);
    }
    return fmt::format("Other − this of {} · largest relative error {}", text.path, text.relative);
}

std::string summarize(const Diff& diff, Face face)
{
    std::string text = verdict_on(diff);
    for (const Notice& notice : diff.notices()) {
        text += " " + worded(notice.message, face);
    }
    return text;
}

std::vector<std::size_t> differing_rows(const Diff& diff)
{
    std::vector<std::size_t> rows;
    for (std::size_t i = 0; i < diff.leaves().size(); ++i) {
        if (diff.leaves()[i].change != Change::Same) {
            rows.push_back(i);
        }
    }
    std::ranges::stable_sort(rows, natural_less,
                             [&](std::size_t i) -> std::string_view { return diff.leaf_of(diff.leaves()[i]).path; });
    return rows;
}

DiffOrder parse_diff_order(std::string_view name, std::string_view text)
{
    constexpr auto keys = std::to_array<std::string_view>({"path", "differing", "max_abs", "max_rel", "rel_norm"});
    const auto* const found = std::ranges::find(keys, text);
    if (found == keys.end()) {
        fail(ErrorKind::Usage, "{} takes rel_norm, max_abs, max_rel, differing or path, not '{}'", name, text);
    }
    return static_cast<DiffOrder>(found - keys.begin());
}

std::vector<std::size_t> differing_rows(const Diff& diff, DiffOrder order)
{
    std::vector<std::size_t> rows = differing_rows(diff);
    if (order != DiffOrder::Path) {
        std::ranges::stable_sort(rows, std::greater{},
                                 [&](std::size_t i) { return weight_of(diff.leaves()[i], order); });
    }
    return rows;
}

std::string describe_unlisted(const Diff& diff, std::size_t listed)
{
    const std::size_t differing = diff.leaves().size() - diff.count(Change::Same);
    return listed < differing
               ? fmt::format("… and {}.", count_of(differing - listed, "more that differs", "more that differ"))
               : "";
}

Shape index_at(const Shape& shape, std::int64_t position)
{
    Shape index(shape.size());
    for (std::size_t d = shape.size(); d-- > 0; position /= shape[d]) {
        index[d] = position % shape[d];
    }
    return index;
}

double parse_tolerance(std::string_view name, std::string_view text)
{
    const std::string_view digits = trim(text);
    double number = 0;
    const char* const end = std::to_address(digits.end());
    const auto parsed = std::from_chars(std::to_address(digits.begin()), end, number);
    if (!digits.empty() && (parsed.ec != std::errc{} || parsed.ptr != end || !std::isfinite(number) || number < 0)) {
        fail(ErrorKind::Usage, "{} needs a number that is not negative, such as 1e-5, not '{}'", name, text);
    }
    return number;
}

} // namespace shardscope
