#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/session/job_order.hpp"
#include "core/view/tree/survey_text.hpp"
#include "gui/web/offers.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/routes/table.hpp"

namespace shardscope::web {
namespace {

constexpr std::int64_t any_number = std::numeric_limits<std::int64_t>::max();

Json answer_scan(const Call& call)
{
    return call.start("Scan " + call.workspace.title_of(call.checkpoint()), [session = call.shared_session()](
                                                                                const WorkOptions& work) {
        const auto scan = [&](const Survey& known) { return known.scanned(session->opened().real, work); };
        return Task::Outcome{scan_summary(*session->deepen_survey(scan))};
    });
}

Json answer_verify(const Call& call)
{
    return call.start("Verify " + call.workspace.title_of(call.checkpoint()), [session = call.shared_session()](
                                                                                  const WorkOptions& work) {
        const auto verify = [&](const Survey& known) { return known.verified(*session->opened().source, work); };
        return Task::Outcome{session->deepen_survey(verify)->verdict()};
    });
}

/// `is_placed` says that it has its destination, which the server must then allow.
JobForm job_form_of(const Call& call, bool is_placed)
{
    const Fields& given = call.given;
    const Recipe conversion = call.confined({.to_layout = given.text("layout"), .config = given.text("config")});
    return {.reshards = given.flag("reshard"),
            .format = given.text("format"),
            .destination = is_placed ? call.workspace.destination(given.text("name")).string() : "",
            .overwrite = given.flag("overwrite"),
            .verify = given.flag("verify"),
            .rank_memory_bytes = call.rank_memory_bytes(),
            .layout = conversion.to_layout,
            .config = conversion.config,
            .dtype = given.text("dtype")};
}

Json answer_job(const Call& call)
{
    const Fields& given = call.given;
    const JobForm form = job_form_of(call, true);
    if (!given.has("revision")) {
        fail(ErrorKind::Usage, "the request's 'revision' must be that of the choices that were seen");
    }
    const Snapshot state = call.seen();
    const JobOrder order = order_job(state, form);
    if (given.flag("dry_run") && !order.refusal) {
        return {{"passed", order.can_start()}, {"verdict", verdict_panel(*order.preview, 20).json()}};
    }
    return call.start(fmt::format("{} → {}", order.verb(), form.destination), order.work());
}

Json answer_job_fix(const Call& call)
{
    const JobForm form = job_form_of(call, true);
    const Snapshot state = call.seen();
    return fixing_choices(call, attempt_order(Face::Page, [&] { return order_job(state, form); }));
}

/// With no output folder, the name is only for the text, and is not looked at.
Json answer_job_text(const Call& call)
{
    const bool is_placed = call.workspace.output_dir().has_value();
    JobOrder order = order_job(call.seen(), job_form_of(call, is_placed));
    if (!is_placed) {
        order.form.destination = call.given.text("name");
    }
    if (order.form.destination.empty()) {
        fail(ErrorKind::Usage, "give the result a name");
    }
    return texts_of_order(order);
}

Json answer_tasks(const Call& call)
{
    Json tasks = Json::array();
    for (const auto& [number, title, status] : call.workspace.listed_tasks()) {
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

Json answer_dismiss(const Call& call)
{
    call.workspace.dismiss(call.given.integer("task", 0, any_number));
    return answer_tasks(call);
}

/// All that a page must keep asking for.
Json answer_pulse(const Call& call)
{
    Json answer = answer_tasks(call);
    answer["revision"] = call.session().now().revision;
    return answer;
}

} // namespace

std::vector<Route> task_routes()
{
    return {{"scan", answer_scan},
            {"verify", answer_verify},
            {"job", answer_job, Route::Cost::Heavy},
            {"tasks", answer_tasks},
            {"cancel", answer_cancel},
            {"dismiss", answer_dismiss},
            {"pulse", answer_pulse},
            {"job-fix", answer_job_fix, Route::Cost::Heavy},
            {"job-text", answer_job_text, Route::Cost::Heavy}};
}

} // namespace shardscope::web
