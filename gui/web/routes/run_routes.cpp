#include "core/view/overview/run_trace.hpp"
#include "gui/web/render/overview_json.hpp"
#include "gui/web/routes/map_cells.hpp"
#include "gui/web/routes/table.hpp"

#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope::web {
namespace {

std::span<const RunStep> served_steps(const Call& call)
{
    const std::span<const RunStep> steps = call.workspace.steps_of(call.session().opened());
    if (steps.empty()) {
        throw Refusal(403, "other steps are not served; name their run on the command line of 'shardscope serve'");
    }
    return steps;
}

/// The session that keeps a run's trace, so that it stays when another step is opened.
std::shared_ptr<ServedSession> trace_keeper(const Call& call)
{
    SessionList& sessions = call.workspace.sessions();
    return sessions.at(sessions.origin(call.checkpoint()));
}

Json answer_run(const Call& call)
{
    const std::span<const RunStep> steps = served_steps(call);
    const auto traced = trace_keeper(call)->traces.last().second;
    // A run may have grown between the opening of two steps.
    if (!traced || traced->trace.steps.size() != steps.size()) {
        return trace_json(trace_run(steps, call.session().opened().merge, {}, Face::Page, call.work()));
    }
    Json answer = trace_json(traced->trace);
    answer["subject"] = traced->subject;
    return answer;
}

Json answer_trace_subject(const Call& call)
{
    return {{"name", subject_name(call.session().outline(), call.node())}};
}

/// trace_run counts steps, and the list of tasks bytes.
WorkOptions counting_bytes(WorkOptions work, const OpenCheckpoint& opened, const TraceSubject& subject)
{
    const std::set<std::string_view> paths(subject.paths.begin(), subject.paths.end());
    std::uint64_t each = 0;
    for (NodeId node = 0; node < opened.outline.size(); ++node) {
        if (const Leaf* leaf = opened.outline.leaf(node); leaf != nullptr && paths.contains(leaf->path)) {
            each += opened.outline[node].size_bytes;
        }
    }
    work.on_progress = [report = work.on_progress, each](Progress progress) {
        progress.done_bytes *= each;
        progress.total_bytes *= each;
        report(progress);
    };
    return work;
}

Json answer_trace(const Call& call)
{
    const std::span<const RunStep> steps = served_steps(call);
    std::vector<NodeId> nodes{call.node()};
    std::string name = subject_name(call.session().outline(), call.node());
    if (call.given.has("range")) {
        const MapCells cells(call);
        nodes = cells.grid->leaves_in(cells.range);
        name = cells.grid->name_of(cells.range);
    }
    return call.start("Trace " + name, [session = call.shared_session(), keeper = trace_keeper(call), steps, nodes,
                                        name](const WorkOptions& work) {
        const OpenCheckpoint& opened = session->opened();
        const TraceSubject subject = trace_subject(opened.outline, opened.real, nodes, name);
        const auto traced = std::make_shared<const Traced>(
            Traced{trace_run(steps, opened.merge, subject, Face::Page, counting_bytes(work, opened, subject)), name});
        keeper->traces.add(traced);
        return Task::Outcome{traced->trace.verdict};
    });
}

} // namespace

std::vector<Route> run_routes()
{
    return {{"run", answer_run, Route::Cost::Heavy}, {"trace-subject", answer_trace_subject}, {"trace", answer_trace}};
}

} // namespace shardscope::web
