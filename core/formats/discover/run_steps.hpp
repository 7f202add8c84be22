#pragma once

#include "core/formats/source.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

struct StepCandidate {
    /// The path that the framework resumes from; for TensorFlow, the step's prefix.
    Location path;
    /// Why its name or its files show an unfinished save; empty if they do not.
    Message objection;
};

/// The steps of `run` whose names start with `prefix`, newest first, unfinished ones included. A lone checkpoint is
/// its own one step. One that is passed over at first may come again at the end. Throws NotFound, or Usage if there are
/// several series of steps.
std::vector<StepCandidate> step_candidates(const Location& run, std::string_view prefix = {});

/// Every checkpoint that a step is made of, such as its weights and the optimizer.pt beside them. Empty if there is
/// none. Throws if one cannot be opened.
std::vector<SourcePtr> open_step_parts(const Location& step);

} // namespace shardscope
