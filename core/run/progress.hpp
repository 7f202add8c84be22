#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>

namespace shardscope {

enum class Phase : std::uint8_t { Preparing, Copying, Syncing, Verifying };

/// "preparing", "copying", ...
std::string_view name_of(Phase phase);

struct Progress {
    Phase phase = Phase::Preparing;
    std::uint64_t done_bytes = 0;
    std::uint64_t total_bytes = 0;
};

/// The limits of a long piece of work, and the way to watch and stop it.
struct WorkOptions {
    /// For tensor data in flight, whatever the tensors' sizes. At least 1 MiB.
    std::uint64_t memory_bytes = std::uint64_t{128} << 20U;
    /// 0 for as many as help.
    unsigned threads = 0;
    /// Called often, from any thread but never from two at once. Keep it short.
    std::function<void(const Progress&)> on_progress;
    /// Once a stop is requested, the work soon throws Cancelled.
    std::stop_token stop;
};

} // namespace shardscope
