#pragma once

#include "core/cli/arguments/shared_options.hpp"
#include "core/run/prepared_plan.hpp"

namespace shardscope::cli {

inline constexpr Option verify_option{"verify", "",
                                      "Read the result back and compare it with the source before publishing"};
inline constexpr Option rank_memory_option{"rank-memory", "SIZE", "Refuse a plan in which a rank loads more than this"};

enum class Extent : std::uint8_t {
    Check,  ///< The summary and the verdict.
    DryRun, ///< Those, after a row for each leaf.
    Run,
};

/// What every command does with a plan: applies the limits, shows it, and perhaps runs it. Returns the exit status.
/// The caller reports the first source's notices, which help most when no plan can be made.
int carry_out(const Invocation& call, PreparedPlan prepared, const std::string& destination, Extent extent);

} // namespace shardscope::cli
