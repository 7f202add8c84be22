#pragma once

#include "core/cli/arguments/command.hpp"
#include "core/cli/browser.hpp"

namespace shardscope::cli {

inline constexpr Option report_option{"report", "FILE", "Also write one HTML page that works offline"};

/// Throws Unsupported in a program that was put together without one.
const Browser& browser_of(const Console& console);

/// Throws Usage if `--report` names a file that is no report, or a place within one of `sources`.
void check_report_file(const Invocation& call, const std::vector<SourcePtr>& sources);

/// If `--report` is given, puts that page in its file, whole or not at all. Call check_report_file first.
void write_report(const Invocation& call, const std::function<std::string(const Browser&)>& page);

} // namespace shardscope::cli
