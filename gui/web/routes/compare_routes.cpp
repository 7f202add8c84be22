#include "core/inspect/comparison.hpp"
#include "core/model/text.hpp"
#include "core/view/overview/changes.hpp"
#include "core/view/values/diff_text.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace shardscope::web {
namespace {

Json answer_compare(const Call& call)
{
    const Fields& given = call.given;
    SessionList& sessions = call.workspace.sessions();
    const std::size_t number = given.has("step") ? call.step("step") : given.position("other", sessions.size());
    const Snapshot state = call.seen();
    const DiffOptions options{
        .tolerance = {parse_tolerance("atol", given.text("atol")), parse_tolerance("rtol", given.text("rtol"))},
        .structure_only = given.flag("structure_only"),
        .recipe = given.flag("planned") ? std::optional(state.recipe()) : std::nullopt,
        .all_norms = true};
    const auto other = sessions.at(number);
    const std::string title = call.workspace.title_of(number);
    return call.start(
        fmt::format("Compare {} with {}", call.workspace.title_of(call.checkpoint()), title),
        [session = call.shared_session(), b = other->opened().source, state, options, title,
         stored = given.flag("stored")](const WorkOptions& work) {
            const SourcePtr a = options.recipe ? state.maker.source_for(*options.recipe) : session->opened().source;
            Diff diff = stored ? Diff(a, b, options, work) : compare_checkpoints(a, b, options, {DType::Float32}, work);
            auto rankings = rank_changes(diff);
            auto by_node = changes_by_node(diff, session->outline());
            const auto compared = std::make_shared<const Compared>(
                Compared{std::move(diff), title, options.recipe ? std::optional(state.revision) : std::nullopt,
                         std::move(rankings), std::move(by_node)});
            session->comparisons.add(compared);
            return Task::Outcome{summarize(compared->diff, Face::Page)};
        });
}

std::vector<RankedChange> listed_changes(const Fields& given, const Compared& compared)
{
    if (given.has("ranking")) {
        return compared.rankings.at(given.position("ranking", ranking_titles.size()));
    }
    const DiffOrder order = given.has("order") ? parse_diff_order("order", given.text("order")) : DiffOrder::Path;
    const std::vector<std::size_t> leaves = differing_rows(compared.diff, order);
    std::vector<RankedChange> changes;
    changes.reserve(leaves.size());
    for (const std::size_t leaf : leaves) {
        changes.push_back({leaf, std::nullopt});
    }
    return changes;
}

Json answer_comparison(const Call& call)
{
    constexpr std::int64_t most_rows = 500;
    const auto [number, compared] = call.session().comparisons.last();
    if (!compared) {
        return Json::object();
    }
    const Diff& diff = compared->diff;
    const std::vector<RankedChange> differing = listed_changes(call.given, *compared);
    const std::int64_t first = call.given.integer("first", 0, std::numeric_limits<std::int32_t>::max(), 0);
    const std::int64_t end =
        std::min<std::int64_t>(first + call.given.integer("count", 0, most_rows, 100), std::ssize(differing));
    Json rows = Json::array();
    for (std::int64_t i = first; i < end; ++i) {
        const LeafDiff& row = diff.leaves()[differing[i].leaf];
        const DiffRowText text = differing[i].text ? *differing[i].text : diff_row_text(diff, row);
        rows.push_back(
            {{"difference", differing[i].leaf},
             {"cells", {text.change, text.path, text.what, text.differing, text.absolute, text.relative_norm}},
             {"caption", describe_difference(diff, row)}});
    }
    return {{"comparison", number},
            {"other", compared->other},
            {"summary", summarize(diff, Face::Page)},
            {"is_same", diff.is_same()},
            {"is_stale", compared->revision && *compared->revision != call.session().now().revision},
            {"rankings", ranking_titles},
            {"total", differing.size()},
            {"rows", std::move(rows)}};
}

} // namespace

std::vector<Route> compare_routes()
{
    return {{"compare", answer_compare, Route::Cost::Heavy}, {"comparison", answer_comparison, Route::Cost::Heavy}};
}

} // namespace shardscope::web
