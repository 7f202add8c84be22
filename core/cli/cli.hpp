#pragma once

#include <functional>
#include <iosfwd>
#include <stop_token>
#include <string>
#include <vector>

namespace shardscope::cli {

inline constexpr int exit_fine = 0;
inline constexpr int exit_finding = 1;
inline constexpr int exit_error = 2;
inline constexpr int exit_cancelled = 130;

struct Browser;

/// What a command knows of the process around it.
struct Console {
    std::ostream& out;
    std::ostream& err;
    bool out_is_terminal = false;
    bool err_is_terminal = false;
    /// Called before a job writes its first file. From then on an interrupt must request a stop, so that the job can
    /// clean up, instead of ending the process. May be empty.
    std::function<std::stop_token()> catch_interrupts;

    /// For `serve` and `--report`. May be null.
    const Browser* browser = nullptr;
    /// Hears each sentence that is reported on `err`. May be empty.
    std::function<void(std::string_view)> on_report;
};

/// Runs one command line, given without the program's name, and returns its exit status. Failures go to `err`.
int run(const std::vector<std::string>& words, const Console& console);

/// run() on the standard streams and the signals of this process.
int run_process(int argc, char** argv, const Browser& browser);

} // namespace shardscope::cli
