#pragma once

#include "core/run/job.hpp"

#include <cstdint>
#include <optional>
#include <string>

namespace shardscope {

/// "1.9 GiB/s · 3 s left" while bytes move, else the phase. `seconds` are those of the phase.
std::string describe(const Progress& progress, double seconds);

/// "Wrote 4.4 GiB in 2.3 s (1.9 GiB/s)"
std::string describe(const JobResult& result);

std::vector<Notice> notices_of(const JobResult& result);

/// What a job is told beside its recipe.
struct JobSwitches {
    bool overwrite = false;
    bool verify = false;
    std::optional<std::uint64_t> rank_memory_bytes;
};

/// `recipe`, meaning the same from any folder.
Recipe with_absolute_paths(Recipe recipe);

/// The command and the Python that write `destination`, from any folder.
std::string job_command(const Recipe& recipe, const std::string& source, const std::string& destination,
                        const JobSwitches& switches);
std::string job_python(const Recipe& recipe, const std::string& source, const std::string& destination,
                       const JobSwitches& switches);

/// For a session's choices, before any job is asked for: job_python if they say how to write a result, and else the
/// call that restores them into memory.
std::string choices_python(const Recipe& recipe, const std::string& source, const std::string& destination,
                           const JobSwitches& switches);

} // namespace shardscope
