#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/session/job_order.hpp"
#include "core/view/tree/survey_text.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/server/call.hpp"

namespace shardscope::web {
namespace {

constexpr std::int64_t any_number = std::numeric_limits<std::int64_t>::max();

Json start(const Call& call, std::string title, Task::Work work)
{
    const auto task =
        call.workspace.tasks().start(std::move(title), std::move(work), call.workspace.work(), Face::Page);
    if (!task) {
        throw Refusal(429,
                      fmt::format("{} tasks are running already; wait for one, or cancel it", TaskList::max_running));
    }
    return {{"task", *task}};
}

Json answer_scan(const Call& call)
{
    Session& session = call.session();
    return start(call, "Scan " + printable(session.opened().around.title), [&session](const WorkOptions& work) {
        const auto scan = [&](const Survey& known) { return known.scanned(session.opened().real, work); };
        return Task::Outcome{scan_summary(*session.deepen_survey(scan))};
    });
}

Json answer_verify(const Call& call)
{
    Session& session = call.session();
    return start(call, "Verify " + printable(session.opened().around.title), [&session](const WorkOptions& work) {
        const auto verify = [&](const Survey& known) { return known.verified(*session.opened().source, work); };
        return Task::Outcome{session.deepen_survey(verify)->verdict()};
    });
}

Json answer_job(const Call& call)
{
    const Fields& given = call.given;
    const Recipe conversion = call.confined({.to_layout = given.text("layout"), .config = given.text("config")});
    const JobForm form{.reshards = given.flag("reshard"),
                       .format = given.text("format"),
                       .destination = call.workspace.destination(given.text("name")),
                       .overwrite = given.flag("overwrite"),
                       .verify = given.flag("verify"),
                       .rank_memory_bytes = call.rank_memory_bytes(),
                       .layout = conversion.to_layout,
                       .config = conversion.config,
                       .dtype = given.text("dtype")};
    const Snapshot state = call.session().now();
    if (given.integer("revision", 0, any_number) != state.revision) {
        throw Refusal(409, "the choices were changed, perhaps in another tab; reload the page and look at them");
    }
    const JobOrder order = order_job(state, form);
    if (given.flag("dry_run") && !order.refusal) {
        return {{"passed", order.can_start()}, {"verdict", verdict_panel(*order.preview, 20).json()}};
    }
    return start(call, fmt::format("{} → {}", order.verb(), form.destination), order.work());
}

Json answer_tasks(const Call& call)
{
    Json tasks = Json::array();
    for (const auto& [number, title, status] : call.workspace.tasks().rows()) {
        tasks.push_back({{"task", number},
                         {"title", title},
                         {"state", name_of(status.state)},
                         {"done_bytes", status.progress.done_bytes},
                         {"total_bytes", status.progress.total_bytes},
                         {"text", status.text}});
    }
    return {{"tasks", std::move(tasks)}};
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
