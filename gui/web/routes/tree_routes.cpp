#include "core/model/text.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/web/render/node_panel.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>
#include <ranges>

namespace shardscope::web {
namespace {

constexpr std::int64_t max_rows = 500;

struct Line {
    NodeId node = root_node;
    int depth = 0;
    /// Position among the lines; -1 at the top.
    std::int64_t parent = -1;
};

/// The rows on show, from top to bottom.
std::vector<Line> lines_of(const OutlineRows& rows, const std::vector<bool>& open)
{
    std::vector<Line> lines;
    std::vector<Line> pending;
    const auto push_children = [&](NodeId folder, int depth) {
        const auto children = rows.children(folder);
        for (const NodeId child : std::views::reverse(children)) {
            pending.push_back({child, depth, std::ssize(lines) - 1});
        }
    };
    push_children(root_node, 0);
    while (!pending.empty()) {
        const Line line = lines.emplace_back(pending.back());
        pending.pop_back();
        if (open[line.node]) {
            push_children(line.node, line.depth + 1);
        }
    }
    return lines;
}

RowOrder order_of(const Fields& given)
{
    const Fields sort = given.object("order");
    const RowOrder order{static_cast<Column>(sort.position("column", column_count, 0)), sort.flag("descending")};
    return given.has("clicked") ? order.after_click(static_cast<Column>(given.position("clicked", column_count)))
                                : order;
}

/// The `room` most telling ones, in the order of the window.
std::vector<Column> columns_of(const Survey& survey, std::size_t room)
{
    std::vector<Column> columns = columns_by_worth(survey);
    columns.resize(std::min(columns.size(), room));
    std::ranges::sort(columns);
    return columns;
}

Json row_json(const Snapshot& state, const RankLens* lens, const Line& line, std::span<const Column> columns)
{
    const Outline& outline = state.survey->outline();
    const OutlineNode& node = outline[line.node];
    const auto bytes_of_node = [&](NodeId id) {
        return lens != nullptr ? lens->size_bytes[id] : outline[id].size_bytes;
    };
    RowText text = row_text(outline, line.node);
    if (lens != nullptr) {
        if (!lens->held[line.node] || !lens->portions[line.node].empty()) {
            text.shape = lens->portions[line.node];
        }
        text.size = bytes_of_node(line.node) == 0 ? "" : format_bytes(bytes_of_node(line.node));
    }
    Json cells = Json::array();
    for (const Column column : columns) {
        cells.push_back(is_statistic(column) ? statistic_text(state.survey->statistics(line.node), column)
                                             : text.cell(column));
    }
    const Tick tick = state.selection->tick(line.node);
    return {{"node", line.node},
            {"depth", line.depth},
            {"parent_row", line.parent},
            {"name", node.name},
            {"path", printable(node.path)},
            {"tick", tick == Tick::Mixed ? "mixed" : (tick == Tick::Restored ? "restored" : "placeholder")},
            {"status", row_status(*state.survey, *state.selection, line.node)},
            {"alarming", state.survey->is_alarming(line.node)},
            {"share", double(bytes_of_node(line.node)) / std::max(1.0, double(bytes_of_node(root_node)))},
            {"cells", std::move(cells)}};
}

Json answer_rows(const Call& call)
{
    const Fields& given = call.given;
    const Outline& outline = call.session().outline();
    const Snapshot state = call.session().now();
    const RowOrder order = order_of(given);
    const ShownRows shown = call.shown_rows(state, order);
    const auto& rows = shown.rows;

    std::vector<bool> open(outline.size());
    for (const NodeId folder : rows->folders_open_at_first(outline)) {
        open[folder] = true;
    }
    std::vector<std::int64_t> flipped = given.integers("flipped", 0, std::ssize(outline) - 1);
    for (const std::int64_t folder : flipped) {
        open[folder].flip();
    }
    const NodeId revealed = given.position("reveal", outline.size(), root_node);
    for (NodeId folder = outline[revealed].parent; folder != root_node; folder = outline[folder].parent) {
        if (!open[folder] && std::erase(flipped, folder) == 0) {
            flipped.push_back(static_cast<std::int64_t>(folder));
        }
        open[folder] = true;
    }

    const std::vector<Line> lines = lines_of(*rows, open);
    const std::vector<Column> columns = columns_of(*state.survey, given.integer("columns", 0, 100, column_count));
    const std::int64_t count = given.integer("count", 0, max_rows, 100);
    const std::int64_t first = std::clamp<std::int64_t>(
        std::ssize(lines) - count, 0, given.integer("first", 0, std::numeric_limits<std::int32_t>::max(), 0));
    Json answer{{"total", lines.size()},
                {"first", first},
                {"rank_summary", shown.rank_summary},
                {"shown_leaves", count_of(rows->shown_leaves(), "leaf", "leaves")},
                {"order", {{"column", order.column}, {"descending", order.descending}}},
                {"columns", Json::array()},
                {"rows", Json::array()}};
    for (const Column column : columns) {
        answer["columns"].push_back({{"column", column},
                                     {"title", shown.lens && column == Column::Extent ? "Portion" : title_of(column)},
                                     {"statistic", is_statistic(column)}});
    }
    for (std::int64_t i = first; i < std::min(first + count, std::ssize(lines)); ++i) {
        Json& row = answer["rows"].emplace_back(row_json(state, shown.lens.get(), lines[i], columns));
        row["open"] = rows->children(lines[i].node).empty() ? Json() : Json(bool(open[lines[i].node]));
    }
    if (const auto found = std::ranges::find(lines, revealed, &Line::node); found != lines.end()) {
        answer["revealed"] = {{"row", found - lines.begin()}, {"flipped", flipped}};
    }
    return answer;
}

Json answer_node(const Call& call)
{
    const Snapshot state = call.session().now();
    return {{"panel", node_panel(*state.survey, *state.selection, call.node()).json()}};
}

} // namespace

std::vector<Route> tree_routes()
{
    return {{"rows", answer_rows}, {"node", answer_node, Route::Cost::Heavy}};
}

} // namespace shardscope::web
