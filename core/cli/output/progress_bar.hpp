#pragma once

#include "core/cli/cli.hpp"
#include "core/run/progress.hpp"

#include <chrono>
#include <optional>

namespace shardscope::cli {

/// "██████████░░░░░░░░░░  50% of 2 GiB  1.9 GiB/s · 1 s left", after `seconds` in that phase.
std::string progress_line(const Progress& progress, double seconds);

/// One self-erasing line on standard error, or nothing if that is not a terminal.
class ProgressBar {
public:
    explicit ProgressBar(const Console& console) : console_(console) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar();

    void show(const Progress& progress);

    /// `options`, reporting to this bar, which must outlive the work.
    [[nodiscard]] WorkOptions watching(WorkOptions options);

private:
    using Clock = std::chrono::steady_clock;

    const Console& console_;
    std::optional<Phase> phase_;
    Clock::time_point phase_start_;
    Clock::time_point last_drawn_;
};

} // namespace shardscope::cli
