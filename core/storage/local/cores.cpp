#include "core/storage/local/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>

namespace shardscope {
namespace {

unsigned fewer_cores(unsigned a, unsigned b)
{
    return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b);
}

unsigned own_cgroup_cores()
{
    unsigned cores = 0;
    std::ifstream groups("/proc/self/cgroup");
    // A line is "NUMBER:CONTROLLERS:PATH". Version 2 names no controller.
    for (std::string number, controllers, path;
         std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
        if (controllers.empty() || (',' + controllers + ',').find(",cpu,") != std::string::npos) {
            cores = fewer_cores(cores, cgroup_cores("/sys/fs/cgroup/" + controllers, path));
        }
    }
    return cores;
}

} // namespace

unsigned cgroup_cores(const std::filesystem::path& mount, const std::filesystem::path& path)
{
    std::int64_t quota = 0;
    std::int64_t period = 0;
    const std::filesystem::path folder = mount / path.relative_path();
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
        std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
        std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    const auto own = static_cast<unsigned>(quota > 0 && period > 0 ? (quota + period - 1) / period : 0);
    return path.has_relative_path() ? fewer_cores(own, cgroup_cores(mount, path.parent_path())) : own;
}

unsigned usable_cores()
{
    static const unsigned quota = own_cgroup_cores();
    cpu_set_t allowed;
    return fewer_cores(::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1, quota);
}

} // namespace shardscope
