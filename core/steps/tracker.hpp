#pragma once

#include "core/model/step_contents.hpp"
#include "core/storage/location.hpp"

/// The file in which a run names the step that its trainer resumes from.
namespace shardscope {

/// The entry of `run` that Megatron's or verl's tracker names. Nothing if there is no such file, or no such step.
std::optional<std::string> tracked_step(const Location& run, const std::vector<std::string>& names);

/// Where `step` goes when it is written to `destination`.
struct StepPlace {
    /// If not empty, the destination is a run of its own, and the step is this folder in it.
    std::string subfolder;
    /// The tracker's name and what it must hold. Both are empty if there is to be none.
    std::string tracker;
    std::string text;
    /// What a person must know in order to resume from there.
    std::vector<Notice> notices;
};

StepPlace place_of(const StepContents& step, const Location& destination);

/// For a step that has been published: makes the tracker beside it name it, unless that names a later one.
/// A failure is a warning, since the step itself is whole.
std::vector<Notice> update_tracker(const StepContents& step, const Location& destination);

} // namespace shardscope
