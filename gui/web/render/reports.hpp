#pragma once

#include "core/cli/commands/listing.hpp"
#include "core/inspect/diff.hpp"
#include "core/view/plan/plan_preview.hpp"

#include <span>

/// Whole pages that hold no script and load nothing. Each starts with cli::report_signature.
namespace shardscope::web {

std::string listing_report(const cli::Listing& listing);
std::string diff_report(const Diff& diff, std::span<const std::size_t> listed, const std::string& command);
std::string plan_report(const Outline& outline, const PlanPreview& preview, const std::string& destination);

} // namespace shardscope::web
