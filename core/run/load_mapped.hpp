#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"

namespace shardscope {

/// A box's elements in C order, within a private mapping of their file. No two overlap. Null if it has to be read.
struct MappedBox {
    std::shared_ptr<std::byte> data;
    std::size_t size_bytes = 0;
};

/// Maps the box if it is one aligned, plain run of a local file. It checks no checksum, and leaves any fault for a read
/// to report.
MappedBox map_box(const Source& source, std::size_t leaf, const Box& box);

/// The same for each leaf of the target of a plan that has passed check_plan, but for those that are tied to another.
/// A file is mapped once.
std::vector<MappedBox> map_planned(const Plan& plan, const std::vector<SourcePtr>& sources);

} // namespace shardscope
