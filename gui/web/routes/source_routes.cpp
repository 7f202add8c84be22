#include "core/inspect/id_report.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/plan/merge_table.hpp"
#include "core/view/source_text.hpp"
#include "core/view/tree/row_text.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

namespace shardscope::web {
namespace {

Json answer_source(const Call& call)
{
    const OpenCheckpoint& opened = call.session().opened();
    const Checkpoint& checkpoint = opened.outline.checkpoint();
    Json steps = Json::array();
    for (const RunStep& step : call.workspace.steps_of(opened)) {
        steps.push_back(printable(step.name));
    }
    const std::size_t origin = call.workspace.sessions().origin(call.checkpoint());
    const int joined_ranks = opened.merge.empty() ? 0 : opened.apart->checkpoint().mesh.ranks();
    return {{"title", printable(opened.around.title)},
            {"origin", origin},
            {"location", checkpoint.location},
            {"headline", headline(opened.outline)},
            {"mesh", printable(describe(checkpoint.mesh))},
            {"restore_name", opened.suggested_name(false)},
            {"reshard_name", opened.suggested_name(true)},
            {"convert_name", opened.suggested_name("converted")},
            {"nodes", opened.outline.size()},
            {"columns", column_count},
            {"steps", std::move(steps)},
            {"step", opened.around.step},
            {"notes", source_notes(checkpoint, joined_ranks, Face::Page)},
            {"can_join", opened.can_join},
            {"has_id_tables", !find_id_tables(checkpoint).empty()}};
}

/// Where a page goes to see checkpoint `number`, staying at its node if that has one of the same path.
Json place_in(const Call& call, std::size_t number)
{
    const auto other = call.workspace.sessions().at(number);
    const auto node = other->outline().find(call.session().outline()[call.node()].path);
    return {{"checkpoint", number}, {"node", call.node() == root_node ? root_node : node.value_or(root_node)}};
}

Json answer_other_step(const Call& call)
{
    return place_in(call, call.step("step"));
}

Json answer_address(const Call& call)
{
    return {{"checkpoint", call.workspace.open(std::string(trim(call.given.text("address"))))}};
}

MergeTable merge_table_of(const OpenCheckpoint& opened)
{
    constexpr std::size_t most_rows = 2000;
    if (!opened.can_join) {
        fail(ErrorKind::Usage, "this checkpoint has no pieces of ranks to join");
    }
    MergeTable table(opened.apart->checkpoint());
    if (table.rows().size() > most_rows) {
        fail(ErrorKind::Usage, "there are more than {} kinds of name; load a recipe with merge rules", most_rows);
    }
    return table;
}

/// Those that a table starts from.
std::vector<MergeRule> adopted_rules(const Call& call)
{
    return call.given.flag("llama") ? std::vector<MergeRule>{{.is_llama_preset = true}} : call.session().opened().merge;
}

Json answer_joinings(const Call& call)
{
    const MergeTable table = merge_table_of(call.session().opened());
    const std::vector<std::size_t> chosen = table.choices_of(adopted_rules(call));
    Json rows = Json::array();
    for (const MergeTable::Row& row : table.rows()) {
        Json choices = Json::array();
        for (const MergeTable::Choice& choice : row.choices) {
            choices.push_back({{"name", choice.name}, {"result", choice.result}});
        }
        rows.push_back({{"pattern", printable(row.pattern)},
                        {"names", row.paths.size()},
                        {"pieces", row.pieces},
                        {"choices", std::move(choices)},
                        {"chosen", chosen[rows.size()]}});
    }
    return {{"rows", std::move(rows)}};
}

Json answer_join(const Call& call)
{
    const MergeTable table = merge_table_of(call.session().opened());
    const auto numbers = call.given.integers("choices", 0, std::numeric_limits<int>::max());
    const std::vector<std::size_t> choices(numbers.begin(), numbers.end());
    if (!std::ranges::equal(choices, table.rows(), [](std::size_t choice, const MergeTable::Row& row) {
            return choice < row.choices.size();
        })) {
        fail(ErrorKind::Usage, "the request's 'choices' must name one choice of each row");
    }
    const std::vector<MergeRule> adopted = adopted_rules(call);
    return place_in(call,
                    call.workspace.join(call.checkpoint(),
                                        choices == table.choices_of(adopted) ? adopted : table.rules_of(choices)));
}

Json answer_id_tables(const Call& call)
{
    return {{"text",
             describe_id_tables(*call.session().opened().source, call.given.text("id"), call.given.text("hash_size"))}};
}

} // namespace

std::vector<Route> source_routes()
{
    return {{"source", answer_source},
            {"step", answer_other_step, Route::Cost::Heavy},
            {"address", answer_address, Route::Cost::Heavy},
            {"joinings", answer_joinings, Route::Cost::Heavy},
            {"join", answer_join, Route::Cost::Heavy},
            {"id-tables", answer_id_tables, Route::Cost::Heavy}};
}

} // namespace shardscope::web
