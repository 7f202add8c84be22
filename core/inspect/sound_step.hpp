#pragma once

#include "core/formats/discover/run_steps.hpp"
#include "core/inspect/health.hpp"

namespace shardscope {

struct SoundStep {
    /// Absent if no step is sound.
    std::optional<Location> path;
    /// What checksums leave unguarded in it, a sentence each.
    std::vector<std::string> caveats;
    /// The newer steps, newest first, each with its objection.
    std::vector<StepCandidate> passed_over;
};

/// The first of `steps` of which every part passes `checks`. Those after it are not opened. Throws rather than
/// pass over a step that may be sound: one that cannot be read now, or that uses a feature that we lack.
SoundStep first_sound_step(std::vector<StepCandidate> steps, const HealthChecks& checks = {},
                           const WorkOptions& options = {});

} // namespace shardscope
