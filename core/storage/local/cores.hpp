#pragma once

#include <filesystem>

namespace shardscope {

/// How many cores this process can keep busy: those that it may run on, within its cgroup's quota of time.
unsigned usable_cores();

/// That quota in cores, rounded up, for the cgroup `path` of the hierarchy at `mount`; 0 if it has none.
unsigned cgroup_cores(const std::filesystem::path& mount, const std::filesystem::path& path);

} // namespace shardscope
