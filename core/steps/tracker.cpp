#include "core/steps/tracker.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/steps/trainers.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace shardscope {
namespace {

/// Empty if there is no such file.
std::string tracker_text(const Location& file)
{
    constexpr std::uint64_t max_tracker_bytes = 256;
    const ByteSourcePtr bytes = is_file(file) ? open_input(file) : nullptr;
    std::string word;
    RE2::PartialMatch(bytes ? bytes->read_string(0, std::min(bytes->size_bytes(), max_tracker_bytes)) : "",
                      RE2(R"(([!-~]+))", RE2::Latin1), &word);
    return word;
}

/// What the tracker holds for a step of that name; empty for a name that the trainer would not look for.
std::string tracker_text_for(const Tracker& tracker, const std::string& name)
{
    const RE2 pattern(fmt::format("^(?:{})$", tracker.step_names), RE2::Latin1);
    std::string text;
    RE2::Extract(name, pattern, pattern.NumberOfCapturingGroups() > 1 ? R"(\1\2)" : R"(\1)", &text);
    return text;
}

} // namespace

std::optional<std::string> tracked_step(const Location& run, const std::vector<std::string>& names)
{
    for (const Trainer& trainer : trainers()) {
        const Tracker& tracker = trainer.tracker;
        if (tracker.file == nullptr || tracker.wraps_any_name || std::ranges::count(names, tracker.file) == 0) {
            continue;
        }
        const std::string text = tracker_text(run / tracker.file);
        const auto named = std::ranges::find_if(
            names, [&](const std::string& name) { return !text.empty() && tracker_text_for(tracker, name) == text; });
        if (named != names.end()) {
            return *named;
        }
    }
    return std::nullopt;
}

StepPlace place_of(const StepContents& step, const Location& destination)
{
    const Tracker& tracker = trainer_named(step.trainer)->tracker;
    if (tracker.file == nullptr || destination.empty()) {
        return {};
    }
    const std::string saved_as = Location(step.folder).absolute().normal().name();
    const std::string name = destination.absolute().normal().name();
    if (const std::string text = tracker_text_for(tracker, name); !text.empty()) {
        return {"", tracker.file, text};
    }
    if (tracker.wraps_any_name) {
        return {saved_as, tracker.file, saved_as};
    }
    if (tracker_text_for(tracker, saved_as).empty()) {
        return {};
    }
    return {.notices = {{Notice::Level::Note,
                         say("{} finds a step by its name and by the {} beside it; to get both, write to {}",
                             step.trainer, tracker.file, destination / saved_as)}}};
}

std::vector<Notice> update_tracker(const StepContents& step, const Location& destination)
{
    const StepPlace place = place_of(step, destination);
    if (place.tracker.empty() || !place.subfolder.empty()) {
        return {};
    }
    const Location file = folder_of(destination.normal()) / place.tracker;
    try {
        if (const std::string old = tracker_text(file); old != "release" && natural_less(place.text, old)) {
            return {{Notice::Level::Warning,
                     say("{} names the later step {}, and was left as it is; to resume from the new one, put {} in it",
                         file, old, place.text)}};
        }
        replace_file(file, place.text);
        // Where it exists, Megatron goes by this copy of a step's train_state.pt and not by the tracker.
        if (const Location state = file.parent() / "latest_train_state.pt";
            step.trainer == "Megatron" && is_file(state)) {
            return {{Notice::Level::Warning,
                     say("{} now names the new step, but Megatron goes by {} while that exists; remove it to resume "
                         "from the new step",
                         file, state)}};
        }
        return {{Notice::Level::Note, say("{} now names the new step", file)}};
    } catch (const Error& error) {
        return {{Notice::Level::Warning, say("the step is whole, but its tracker was not updated ({}); put {} in {}",
                                             error, place.text, file)}};
    }
}

} // namespace shardscope
