#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/job.hpp"
#include "core/run/plan_file.hpp"
#include "core/session/reshard_fields.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/tree/survey_text.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/server/call.hpp"

namespace shardscope::web {
namespace {

constexpr std::int64_t any_number = std::numeric_limits<std::int64_t>::max();

Json start(const Call& call, std::string title, Tasks::Work work)
{
    return {{"task", call.workspace.tasks().start(std::move(title), call.workspace.work(), std::move(work))}};
}

Json answer_scan(const Call& call)
{
    Session& session = call.session();
    return start(call, "Scan " + printable(session.opened().around.title), [&session](const WorkOptions& work) {
        return scan_summary(
            *session.survey([&](const Survey& known) { return known.scanned(*session.opened().source, work); }));
    });
}

Json answer_verify(const Call& call)
{
    Session& session = call.session();
    return start(call, "Verify " + printable(session.opened().around.title), [&session](const WorkOptions& work) {
        return session.survey([&](const Survey& known) { return known.verified(*session.opened().source, work); })
            ->verdict();
    });
}

Recipe job_recipe(const Call& call)
{
    const Snapshot state = call.session().now();
    if (call.given.integer("revision", 0, any_number) != state.revision) {
        throw Refusal(409, "the choices were changed, perhaps in another tab; reload the page and look at them");
    }
    const bool reshards = call.given.flag("reshard");
    Recipe recipe = reshards ? state.recipe() : with_saved_layout(state.recipe());
    if (reshards && !recipe.mesh) {
        fail(ErrorKind::Usage, "give a new mesh on the Plan tab first, such as 4 or dp=4,tp=2");
    }
    if (const std::string format = call.given.text("format"); !format.empty()) {
        apply_option(recipe, "to", format);
    }
    return recipe;
}

Json answer_job(const Call& call)
{
    const Fields& given = call.given;
    const std::filesystem::path destination = call.workspace.destination(given.text("name"));
    const Recipe recipe = job_recipe(call);
    const PlanPreviewPtr preview = call.session().preview(recipe, {.free_disk_bytes = free_disk_bytes(destination)});
    const JobOptions options{.overwrite = given.flag("overwrite"), .verify = given.flag("verify")};
    check_destination(preview->plan, destination, options.overwrite);
    if (given.flag("dry_run")) {
        return {{"passed", preview->check.passed()}, {"verdict", verdict_panel(*preview, 20).json()}};
    }
    if (!preview->check.passed()) {
        throw Error(ErrorKind::Conflict, preview->check.problems.front().message);
    }
    return start(call, fmt::format("{} → {}", recipe.mesh ? "Reshard" : "Restore", destination.string()),
                 [preview, destination, options](const WorkOptions& work) {
                     JobOptions watched = options;
                     watched.work = work;
                     return describe(run_job(preview->plan, preview->sources, destination, watched)) +
                            (options.verify ? " · verified" : "");
                 });
}

Json answer_tasks(const Call& call)
{
    return {{"tasks", call.workspace.tasks().list()}};
}

Json answer_cancel(const Call& call)
{
    call.workspace.tasks().cancel(call.given.integer("task", 0, any_number));
    return answer_tasks(call);
}

} // namespace

std::vector<Route> task_routes()
{
    return {{"scan", answer_scan},
            {"verify", answer_verify},
            {"job", answer_job, Route::Cost::Heavy},
            {"tasks", answer_tasks},
            {"cancel", answer_cancel}};
}

} // namespace shardscope::web
