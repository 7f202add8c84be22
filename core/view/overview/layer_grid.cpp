#include "core/view/overview/layer_grid.hpp"

#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/view/overview/part_names.hpp"
#include "core/view/tree/repeats.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

namespace shardscope {
namespace {

using GridKind = LayerGrid::Kind;

struct NamedLeaf {
    NodeId node = root_node;
    std::string_view path;
    std::vector<std::string_view> names;

    /// The path up to `within`, which points into it.
    [[nodiscard]] std::string_view before(const char* within) const { return path.substr(0, within - path.data()); }
};

/// The text around a number: all the path before it, and the rest of its name.
using Series = std::pair<std::string_view, std::string_view>;

Series series_of(const NamedLeaf& leaf, const NumberedKey& key)
{
    return {leaf.before(std::to_address(key.before.end())), key.after};
}

/// Finds the numbers that count repeats, unlike those of `fc1` and `fc2`.
class Counters {
public:
    explicit Counters(std::span<const NamedLeaf> leaves)
    {
        for (const NamedLeaf& leaf : leaves) {
            for (const std::string_view name : leaf.names) {
                if (const auto key = NumberedKey::of(name)) {
                    numbers_[series_of(leaf, *key)].insert(key->number);
                }
            }
        }
    }

    /// The position of the first name from `start` on that counts, with its number.
    [[nodiscard]] std::optional<std::pair<std::size_t, NumberedKey>> find(const NamedLeaf& leaf,
                                                                          std::size_t start) const
    {
        constexpr std::size_t sure_count = 4;
        for (std::size_t at = start; at < leaf.names.size(); ++at) {
            const auto key = NumberedKey::of(leaf.names[at]);
            if (!key) {
                continue;
            }
            const std::size_t count = numbers_.at(series_of(leaf, *key)).size();
            const bool is_bare = key->before.empty() && key->after.empty();
            const std::string_view noun = is_bare ? (at > 0 ? leaf.names[at - 1] : "")
                                                  : key->before.substr(0, key->before.find_last_not_of("_-") + 1);
            const bool is_likely = start == 0 ? names_layers(noun) || (is_bare && count > 1)
                                              : noun.ends_with("experts") || noun.ends_with("expert");
            if (is_likely || count >= sure_count) {
                return std::pair(at, *key);
            }
        }
        return std::nullopt;
    }

private:
    std::map<Series, std::set<std::int64_t>> numbers_;
};

/// The rows or the columns of a grid, as they are met.
class GridAxis {
public:
    std::size_t add(std::int64_t order, std::string name, const std::string& label)
    {
        return lines_.try_emplace({order, std::move(name)}, lines_.size(), label).first->second.first;
    }

    /// Fills `lines`, and gives the position there of each number that `add` returned.
    std::vector<std::size_t> settle(std::vector<LayerGrid::Line>& lines) const
    {
        std::map<std::string_view, std::size_t> uses;
        for (const auto& [key, line] : lines_) {
            ++uses[line.second];
        }
        const std::size_t width = (lines_.size() + LayerGrid::most_lines - 1) / LayerGrid::most_lines;
        std::vector<std::size_t> positions(lines_.size());
        std::size_t at = 0;
        for (const auto& [key, line] : lines_) {
            const std::string label = printable(uses[line.second] > 1 ? key.second : line.second);
            if (at % width == 0) {
                lines.push_back({label, printable(key.second)});
            } else if (at % width == width - 1 || at + 1 == lines_.size()) {
                lines.back().label += "–" + label;
                lines.back().name += "–" + label;
            }
            positions[line.first] = at++ / width;
        }
        return positions;
    }

private:
    std::map<std::pair<std::int64_t, std::string>, std::pair<std::size_t, std::string>> lines_;
};

struct GridDraft {
    GridAxis rows;
    GridAxis columns;
    std::vector<std::tuple<std::size_t, std::size_t, NodeId>> places;
    std::string note;
    /// Parameters, bytes and leaves with a type.
    std::tuple<std::uint64_t, std::uint64_t, std::size_t> weight;

    void place(const Outline& outline, NodeId node, std::size_t row, std::size_t column)
    {
        places.emplace_back(row, column, node);
        std::get<0>(weight) += outline[node].parameters;
        std::get<1>(weight) += outline[node].size_bytes;
        std::get<2>(weight) += outline.leaf(node)->type ? 1 : 0;
    }

    std::size_t add_part(std::span<const std::string_view> names)
    {
        PartName part = part_named(names);
        return columns.add(static_cast<std::int64_t>(part.order), std::move(part.key), part.label);
    }

    [[nodiscard]] LayerGrid finish(GridKind kind, std::string_view title) const
    {
        LayerGrid grid{.kind = kind, .title = printable(title), .note = note};
        const std::vector<std::size_t> row_at = rows.settle(grid.rows);
        const std::vector<std::size_t> column_at = columns.settle(grid.columns);
        grid.cells.resize(grid.rows.size() * grid.columns.size());
        for (const auto& [row, column, node] : places) {
            grid.cells[(row_at[row] * grid.columns.size()) + column_at[column]].push_back(node);
        }
        return grid;
    }
};

using GridDrafts = std::map<std::pair<GridKind, std::string>, GridDraft>;

bool place_in_layer(GridDrafts& drafts, const Outline& outline, const Counters& counters, const NamedLeaf& leaf)
{
    const auto layer = counters.find(leaf, 0);
    if (!layer) {
        return false;
    }
    const auto& [at, key] = *layer;
    const std::string stack = fmt::format("{}*{}", series_of(leaf, key).first, key.after);
    const std::string name(leaf.before(std::to_address(leaf.names[at].end())));
    const std::string label = std::to_string(key.number);
    std::vector<std::string_view> part(leaf.names.begin() + static_cast<std::ptrdiff_t>(at) + 1, leaf.names.end());
    if (const auto inner = counters.find(leaf, at + 1)) {
        const NumberedKey& expert = inner->second;
        const std::string_view between = series_of(leaf, expert).first.substr(name.size());
        GridDraft& draft = drafts[{GridKind::Experts, fmt::format("{}{}*{}", stack, between, expert.after)}];
        draft.place(outline, leaf.node, draft.rows.add(key.number, name, label),
                    draft.columns.add(expert.number,
                                      fmt::format("{}{}", between.substr(fold_length(between, 0)), expert.number),
                                      std::to_string(expert.number)));
        part[inner->first - at - 1] = expert.before.empty() ? "*" : expert.before;
    }
    GridDraft& draft = drafts[{GridKind::Parts, stack}];
    draft.place(outline, leaf.node, draft.rows.add(key.number, name, label), draft.add_part(part));
    return true;
}

bool place_in_stacked(GridDrafts& drafts, const Outline& outline, const NamedLeaf& leaf)
{
    const auto layers = std::ranges::find_if(leaf.names, names_layers);
    const Leaf& saved = *outline.leaf(leaf.node);
    if (leaf.names.end() - layers < 2 || saved.kind == LeafKind::Opaque || !saved.type ||
        saved.type->shape.size() < 2) {
        return false;
    }
    const std::int64_t count = saved.type->shape.front();
    const std::string stack(leaf.before(std::to_address(layers->end())));
    GridDraft& draft = drafts[{GridKind::Stacked, stack}];
    draft.note = "The layers are stacked on the first axis of each tensor, so a cell holds that part of them all.";
    draft.place(outline, leaf.node,
                draft.rows.add(count, fmt::format("{} × {}", stack, count), count_of(count, "layer")),
                draft.add_part({layers + 1, leaf.names.end()}));
    return true;
}

void place_in_rest(GridDraft& draft, const Outline& outline, const NamedLeaf& leaf)
{
    const std::string folder(leaf.names.size() > 1 ? leaf.before(std::to_address(leaf.names.end()[-2].end()))
                                                   : "(top)");
    const std::string name(leaf.names.back());
    draft.place(outline, leaf.node, draft.rows.add(0, folder, folder), draft.columns.add(0, name, name));
}

} // namespace

CellRange CellRange::joined(const CellRange& other) const
{
    return {std::min(top, other.top), std::min(left, other.left), std::max(bottom, other.bottom),
            std::max(right, other.right)};
}

std::vector<NodeId> LayerGrid::leaves_in(const CellRange& range) const
{
    std::vector<NodeId> leaves;
    for (std::size_t y = range.top; y <= range.bottom; ++y) {
        for (std::size_t x = range.left; x <= range.right; ++x) {
            const std::vector<NodeId>& cell = cells.at((y * columns.size()) + x);
            leaves.insert(leaves.end(), cell.begin(), cell.end());
        }
    }
    return leaves;
}

std::string LayerGrid::name_of(const CellRange& range) const
{
    const std::string down =
        rows[range.top].name + (range.top == range.bottom ? "" : " to " + rows[range.bottom].label);
    if (range.left == range.right) {
        return down + " · " + columns[range.left].name;
    }
    return range.right - range.left + 1 == columns.size()
               ? down
               : fmt::format("{} · {} to {}", down, columns[range.left].label, columns[range.right].label);
}

std::vector<LayerGrid> layer_grids(const Outline& outline)
{
    std::vector<NamedLeaf> leaves;
    for (NodeId node = 0; node < outline.size(); ++node) {
        if (const Leaf* leaf = outline.leaf(node)) {
            leaves.push_back({node, leaf->path, names_in_path(leaf->path)});
        }
    }
    const Counters counters(leaves);
    GridDrafts drafts;
    GridDraft rest;
    for (const NamedLeaf& leaf : leaves) {
        const Leaf& saved = *outline.leaf(leaf.node);
        if (!place_in_layer(drafts, outline, counters, leaf) && !place_in_stacked(drafts, outline, leaf) &&
            saved.type && (saved.kind != LeafKind::Opaque || saved.opaque_shape)) {
            place_in_rest(rest, outline, leaf);
        }
    }
    std::vector<const GridDrafts::value_type*> ranked;
    for (const auto& draft : drafts) {
        if (std::get<2>(draft.second.weight) > 0) {
            ranked.push_back(&draft);
        }
    }
    std::ranges::stable_sort(ranked, std::greater<>(), [](const auto* draft) { return draft->second.weight; });
    constexpr std::size_t most_grids = 64;
    std::vector<LayerGrid> grids;
    for (const auto* draft : std::span(ranked).first(std::min(ranked.size(), most_grids))) {
        grids.push_back(draft->second.finish(draft->first.first, draft->first.second));
    }
    if (!rest.places.empty()) {
        rest.note = grids.empty() ? "No numbered layers were found, so the rows are folders." : "";
        grids.push_back(rest.finish(GridKind::Rest, grids.empty() ? "All tensors" : "Outside the layers"));
    }
    return grids;
}

NodeId node_for(const LayerGrid& grid, const CellRange& range, const Survey& survey)
{
    const Outline& outline = survey.outline();
    const std::vector<NodeId> leaves = grid.leaves_in(range);
    if (leaves.empty()) {
        return root_node;
    }
    if (const auto alarming = std::ranges::find_if(leaves, [&](NodeId leaf) { return survey.is_alarming(leaf); });
        alarming != leaves.end()) {
        return *alarming;
    }
    const auto [first, last] = std::ranges::minmax(leaves);
    NodeId folder = first;
    while (outline[folder].end <= last) {
        folder = outline[folder].parent;
    }
    return outline[folder].leaves == leaves.size()
               ? folder
               : std::ranges::max(leaves, {}, [&](NodeId leaf) { return outline[leaf].size_bytes; });
}

std::vector<bool> cells_under(const LayerGrid& grid, const Outline& outline, std::span<const NodeId> nodes)
{
    std::vector<bool> is_under(outline.size());
    for (const NodeId top : nodes) {
        for (NodeId node = top; node < outline[top].end; ++node) {
            is_under[node] = true;
        }
    }
    std::vector<bool> marks;
    bool has_some = false;
    bool has_all = true;
    for (const std::vector<NodeId>& leaves : grid.cells) {
        const auto count = std::ranges::count_if(leaves, [&](NodeId leaf) -> bool { return is_under[leaf]; });
        marks.push_back(count > 0);
        has_some = has_some || count > 0;
        has_all = has_all && count == std::ssize(leaves);
    }
    marks.resize(has_some && !has_all ? marks.size() : 0);
    return marks;
}

} // namespace shardscope
