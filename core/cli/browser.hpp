#pragma once

#include "core/cli/commands/listing.hpp"
#include "core/inspect/diff.hpp"
#include "core/session/plan_maker.hpp"

#include <span>

/// What the command line asks of gui/web, on which the core may not depend.
namespace shardscope::cli {

struct ServeOptions {
    /// Each with the path that named it.
    std::vector<std::pair<std::string, OpenCheckpointPtr>> checkpoints;
    /// Numeric.
    std::string address;
    /// 0 for any free one.
    int port = 0;
    /// The names, beside those of loopback, by which the server may be called.
    std::vector<std::string> hosts;
    /// Absent to write nothing.
    std::optional<std::string> output_dir;
    WorkOptions work;
};

/// Starts every report, and tells it from a file that must not be replaced.
inline constexpr std::string_view report_signature = "<!doctype html><!-- shardscope report -->";

struct Browser {
    /// Serves until `while_serving` returns, and then cancels what runs.
    void (*serve)(const ServeOptions& options,
                  const std::function<void(int port, const std::string& token)>& while_serving);
    std::string (*listing_report)(const Listing& listing);
    /// Lists `rows`, which are positions in Diff::leaves.
    std::string (*diff_report)(const Diff& diff, std::span<const std::size_t> rows, const std::string& command);
    std::string (*plan_report)(const Outline& outline, const PlanPreview& preview, const std::string& destination);
};

} // namespace shardscope::cli
