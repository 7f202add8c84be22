#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

class Team;

/// A box of a leaf, and the memory that it is to fill in C order.
struct LoadRequest {
    std::size_t leaf = 0;
    Box box;
    std::span<std::byte> into;
    /// If set, gets the box in place of `into`: each run of its C order once, from several threads and in no order.
    /// A checksum can still fail after that.
    std::function<void(std::uint64_t offset_bytes, std::span<const std::byte> bytes)> consume;
};

/// Reads boxes of a source's leaves on several threads, straight into their memory, which a throw leaves partly filled.
/// Throws as Source::read does.
void load_boxes(const Source& source, std::span<const LoadRequest> requests, const WorkOptions& options = {});

/// The same for leaves of the target of a plan that has passed check_plan: what run_job would write there.
/// Gives a warning for each tensor in which a cast overflowed. The members of a `team` all call it, and share the
/// checksums of the chunks that each reads a part of; a failure of one is then thrown by all.
std::vector<Notice> load_planned(const Plan& plan, const std::vector<SourcePtr>& sources,
                                 std::span<const LoadRequest> requests, const WorkOptions& options = {},
                                 Team* team = nullptr);

} // namespace shardscope
