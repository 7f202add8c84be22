#include "core/formats/discover/latest_step.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/steps/step.hpp"
#include "core/steps/tracker.hpp"

#include <algorithm>

namespace shardscope {
namespace {

constexpr std::size_t max_steps_explained = 5;

struct Attempt {
    SourcePtr source;
    /// Why the step counts as unfinished; empty for a finished one.
    Message objection;
    bool is_checkpoint = true;
};

Attempt attempt(const Location& run, const NumberedName& step, const OpenEntry& open)
{
    if (step.is_temporary) {
        return {nullptr, say(Cause::Unfinished, "its name marks an unfinished save")};
    }
    try {
        const SourcePtr source = open(run / step.name);
        if (!source) {
            return {nullptr, "it holds no checkpoint", false};
        }
        for (const Leaf& leaf : source->checkpoint().leaves) {
            if (is_interruption(leaf.damage_details.facts().cause)) {
                return {source, leaf.damage_details};
            }
        }
        const auto saved = step_at(run / step.name);
        return {source, saved ? saved->unfinished() : Message()};
    } catch (const Error& error) {
        if (!is_interruption(error.message().facts().cause)) {
            throw;
        }
        return {nullptr, error.message()};
    }
}

Message explain(std::span<const Message> passed)
{
    return listed(passed.first(std::min(passed.size(), max_steps_explained)), passed.size());
}

} // namespace

SourcePtr open_latest_step(const Probe& folder, const Series& steps, const OpenEntry& open)
{
    const Location& run = folder.path;
    std::optional<std::string> tracked = tracked_step(run, folder.names);
    if (tracked && std::ranges::count(steps, *tracked, &NumberedName::name) == 0) {
        tracked.reset();
    }
    std::vector<Message> passed;
    SourcePtr unfinished;
    std::string unfinished_name;
    bool any_checkpoint = false;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        Attempt tried = attempt(run, *step, open);
        if (tracked == step->name) {
            tracked.reset();
        } else if (tracked && tried.objection.empty()) {
            tried.objection = fmt::format("the run names {} as its current step", *tracked);
        }
        if (tried.objection.empty()) {
            return with_note(tried.source,
                             say("Opened {}, the latest {}of {} in {}{}", step->name,
                                 passed.empty() ? "" : "finished one ", count_of(steps.size(), "step"), run,
                                 passed.empty() ? "" : say("; passed over {}", explain(passed))),
                             passed.empty() ? Notice::Level::Note : Notice::Level::Warning);
        }
        if (tried.source && !unfinished) {
            unfinished = tried.source;
            unfinished_name = step->name;
        }
        any_checkpoint = any_checkpoint || tried.is_checkpoint;
        passed.push_back(say("{} ({})", step->name, with_files_moved(tried.objection, run.text(), "")));
    }
    if (unfinished) {
        return with_note(unfinished,
                         say("Opened {}, although no step in {} is whole: {}", unfinished_name, run, explain(passed)),
                         Notice::Level::Warning);
    }
    if (any_checkpoint) {
        fail(ErrorKind::Corrupt, "{} holds no finished step: {}", run, explain(passed));
    }
    return nullptr;
}

} // namespace shardscope
