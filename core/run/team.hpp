#pragma once

#include "core/run/job.hpp"

namespace shardscope {

/// The processes that write one checkpoint together, over a shared file system.
class Team {
public:
    Team() = default;
    Team(const Team&) = delete;
    Team& operator=(const Team&) = delete;
    virtual ~Team() = default;

    /// This process, from 0.
    [[nodiscard]] virtual int member() const = 0;
    [[nodiscard]] virtual int size() const = 0;

    /// Waits for every member to call it, and gives their messages in order. Throws if a member has died.
    /// A job calls it only from the thread that runs the job.
    virtual std::vector<std::string> exchange(const std::string& message) = 0;
};

/// run_job, called by every member with the same plan and destination. Each writes some of the target's files and reads
/// only what those need. A failure of any member is thrown by all, and nothing is published.
/// `owners`, unless empty, says for each rank of the target which member writes its file; else they go by bytes.
/// Several members can have owners only for hdf5 and dcp. Progress is the team's sum, and with several members it is
/// reported on the calling thread.
JobResult run_job_together(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources,
                           const std::filesystem::path& destination, const JobOptions& options = {},
                           std::span<const int> owners = {});

} // namespace shardscope
