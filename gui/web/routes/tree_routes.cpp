#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/session/node_actions.hpp"
#include "core/view/tree/folded_rows.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/web/render/node_panel.hpp"
#include "gui/web/render/overview_json.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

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

/// The chosen ones, or else as many of the most telling as there is room for, in the order of the window.
std::vector<Column> columns_of(const Survey& survey, const Fields& given)
{
    std::vector<Column> columns = columns_by_worth(survey);
    if (given.has("chosen_columns")) {
        const std::vector<std::int64_t> chosen = given.integers("chosen_columns", 1, column_count - 1);
        columns.clear();
        for (int column = 1; column < column_count; ++column) {
            if (std::ranges::count(chosen, column) != 0) {
                columns.push_back(static_cast<Column>(column));
            }
        }
    } else {
        columns.resize(std::min<std::size_t>(columns.size(), given.integer("columns", 0, 100, column_count)));
    }
    std::ranges::sort(columns);
    return columns;
}

/// The rows that a request speaks of. Without its `fold`, each is one node and no rule shows.
struct Listing {
    ShownRows shown;
    Unfolding unfolding;
    std::shared_ptr<const FoldedRows> folded;
    std::shared_ptr<const RuleSkips> skips;
};

Listing listing_of(const Call& call, const Snapshot& state, RowOrder order)
{
    Listing listing{.shown = call.shown_rows(state, order)};
    if (!call.given.has("fold")) {
        listing.folded = std::make_shared<const FoldedRows>(*listing.shown.rows);
        listing.skips = std::make_shared<const RuleSkips>();
        return listing;
    }
    ServedSession& session = call.session();
    const Outline& outline = session.outline();
    const Fields fold = call.given.object("fold");
    const std::vector<std::int64_t> folders = fold.integers("unfolded", 0, std::ssize(outline) - 1);
    Unfolding& unfolding = listing.unfolding;
    unfolding = {{folders.begin(), folders.end()}, fold.position("apart", outline.size(), root_node)};
    const auto folded = [&] { return session.folded(state, listing.shown, order, unfolding); };
    if (call.given.has("handle")) {
        unfolding = after_handle(unfolding, *folded(), outline, call.given.position("handle", outline.size()));
    }
    if (const NodeId revealed = call.given.position("reveal", outline.size(), root_node); folded()->hides(revealed)) {
        unfolding.apart = revealed;
    }
    listing.folded = folded();
    listing.skips = session.skips(state);
    return listing;
}

Json row_json(const Snapshot& state, const Listing& listing, const Line& line, std::span<const Column> columns)
{
    const FoldedRows& folded = *listing.folded;
    const RankLens* lens = listing.shown.lens.get();
    const Outline& outline = state.survey->outline();
    const OutlineNode& node = outline[line.node];
    const auto bytes_of_node = [&](NodeId id) {
        return lens != nullptr ? lens->size_bytes[id] : outline[id].size_bytes;
    };
    RowText text = folded.text(outline, line.node);
    if (lens != nullptr) {
        if (!lens->held[line.node] || !lens->portions[line.node].empty()) {
            text.shape = lens->portions[line.node];
        }
        text.size = bytes_of_node(line.node) == 0 ? "" : format_bytes(bytes_of_node(line.node));
    }
    Json cells = Json::array();
    for (const Column column : columns) {
        cells.push_back(is_statistic(column) ? statistic_text(folded.statistics(*state.survey, line.node), column)
                                             : text.cell(column));
    }
    return {{"node", line.node},
            {"depth", line.depth},
            {"parent_row", line.parent},
            {"name", folded.name(outline, line.node)},
            {"path", printable(node.path)},
            {"tick", tick_word(state.selection->tick(line.node))},
            {"status", row_status(*state.survey, *state.selection, *listing.skips, line.node)},
            {"alarming", state.survey->is_alarming(line.node)},
            {"share", double(bytes_of_node(line.node) * folded.count(line.node)) /
                          std::max(1.0, double(bytes_of_node(root_node)))},
            {"cells", std::move(cells)}};
}

void add_fold(Json& row, const Listing& listing, NodeId node)
{
    constexpr std::array handles{"", "Unfold", "Fold"};
    row["count"] = listing.folded->count(node);
    row["handle"] = handles.at(static_cast<std::size_t>(listing.folded->handle(node)));
    row["skipped"] = listing.skips->covers(node);
}

/// What a page that folds needs beside the rows.
void add_folding(Json& answer, const Listing& listing, NodeId current)
{
    answer["fold"] = {{"unfolded", listing.unfolding.folders}, {"apart", listing.unfolding.apart}};
    answer["current"] = listing.folded->row_of(current);
    for (int column = 1; column < column_count; ++column) {
        answer["all_columns"].push_back({{"column", column}, {"title", title_of(static_cast<Column>(column))}});
    }
}

Json answer_rows(const Call& call)
{
    const Fields& given = call.given;
    const Outline& outline = call.session().outline();
    const Snapshot state = call.session().now();
    const RowOrder order = order_of(given);
    const Listing listing = listing_of(call, state, order);
    const ShownRows& shown = listing.shown;
    const OutlineRows& rows = listing.folded->shown();
    const bool folds = given.has("fold");

    // `flipped` counts from these, so they must not change when a tick folds the rows in another way.
    const OutlineRows& at_first =
        folds && !shown.lens && !shown.rows->is_filtered() ? call.session().opened().folded.shown() : rows;
    std::vector<bool> open(outline.size());
    for (const NodeId folder : at_first.folders_open_at_first(outline)) {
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

    const std::vector<Line> lines = lines_of(rows, open);
    const std::vector<Column> columns = columns_of(*state.survey, given);
    const std::int64_t count = given.integer("count", 0, max_rows, 100);
    const std::int64_t first = std::clamp<std::int64_t>(
        std::ssize(lines) - count, 0, given.integer("first", 0, std::numeric_limits<std::int32_t>::max(), 0));
    Json answer{{"total", lines.size()},
                {"first", first},
                {"rank_summary", shown.rank_summary},
                {"shown_leaves", count_of(shown.rows->shown_leaves(), "leaf", "leaves")},
                {"order", {{"column", order.column}, {"descending", order.descending}}},
                {"columns", Json::array()},
                {"rows", Json::array()}};
    for (const Column column : columns) {
        answer["columns"].push_back({{"column", column},
                                     {"title", shown.lens && column == Column::Extent ? "Portion" : title_of(column)},
                                     {"statistic", is_statistic(column)}});
    }
    for (std::int64_t i = first; i < std::min(first + count, std::ssize(lines)); ++i) {
        Json& row = answer["rows"].emplace_back(row_json(state, listing, lines[i], columns));
        row["open"] = rows.children(lines[i].node).empty() ? Json() : Json(bool(open[lines[i].node]));
        if (folds) {
            add_fold(row, listing, lines[i].node);
        }
    }
    if (folds) {
        add_folding(answer, listing, call.node());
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

Json answer_toggle_row(const Call& call)
{
    return changing_choices(call, [&](Session& session) {
        const auto folded = listing_of(call, session.now(), order_of(call.given)).folded;
        const std::vector<NodeId> nodes = folded->nodes_of(std::array{call.node()});
        session.select([&](const Snapshot& state) { return state.selection->toggled(nodes, folded->unfolded()); });
    });
}

std::vector<NodeId> nodes_of_row(const Call& call, const Snapshot& state)
{
    return listing_of(call, state, order_of(call.given)).folded->nodes_of(std::array{call.node()});
}

/// Unlike a position, this cannot come to mean another entry while a menu is open.
std::string key_of_action(const NodeAction& action)
{
    std::vector<std::string> titles = action.menus;
    titles.push_back(action.label);
    return join(titles, " > ");
}

Json answer_row_menu(const Call& call)
{
    const Snapshot state = call.session().now();
    Json actions = Json::array();
    for (const NodeAction& action : node_actions(state, nodes_of_row(call, state))) {
        actions.push_back({{"action", key_of_action(action)},
                           {"menus", action.menus},
                           {"label", action.label},
                           {"name", action.kind == NodeAction::Kind::Rename ? Json(action.value) : Json()}});
    }
    return {{"actions", std::move(actions)}};
}

Json answer_row_action(const Call& call)
{
    return changing_choices(call, [&](Session& session) {
        const Snapshot state = session.now();
        const std::vector<NodeId> nodes = nodes_of_row(call, state);
        const std::vector<NodeAction> actions = node_actions(state, nodes);
        const std::string key = call.given.text("action");
        const auto action = std::ranges::find(actions, key, key_of_action);
        if (action == actions.end()) {
            fail(ErrorKind::Usage, "this row's menu has no '{}'; open it again", printable(key));
        }
        // Made first, so that the session is not locked meanwhile.
        const Choices chosen = after_action(state, nodes, *action, call.given.text("name"));
        session.change([&](const Snapshot&) -> const Choices& { return chosen; });
    });
}

} // namespace

std::vector<Route> tree_routes()
{
    return {{"rows", answer_rows},
            {"node", answer_node, Route::Cost::Heavy},
            {"toggle-row", answer_toggle_row},
            {"row-menu", answer_row_menu},
            {"row-action", answer_row_action}};
}

} // namespace shardscope::web
