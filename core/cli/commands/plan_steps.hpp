#pragma once

#include "core/cli/arguments/shared_options.hpp"

namespace shardscope::cli {

inline constexpr Option verify_option{"verify", "",
                                      "Read the result back and compare it with the source before publishing"};
inline constexpr Option rank_memory_option{"rank-memory", "SIZE", "Refuse a plan in which a rank loads more than this"};

enum class Extent : std::uint8_t {
    Check,  ///< The summary and the verdict.
    DryRun, ///< Those, after a row for each leaf.
    Run,
};

/// What every command does with a plan: checks it, shows it, and perhaps runs it. Returns the exit status.
int carry_out(const Invocation& call, const Plan& plan, const std::vector<SourcePtr>& sources,
              const std::string& destination, Extent extent);

} // namespace shardscope::cli
