#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/run/progress.hpp"

#include <filesystem>

namespace shardscope {

struct JobOptions {
    WorkOptions work;
    /// Replace a checkpoint of the same format at the destination, once the new one is whole.
    bool overwrite = false;
    /// Read the result back from the disk and compare it with the sources, before publishing it.
    bool verify = false;
};

struct JobResult {
    ByteCounts bytes;
    double seconds = 0;
    /// Sentences about what the job met on its way.
    std::vector<std::string> warnings;
    /// `warnings`, each with its level and its facts.
    std::vector<Notice> notices;
};

/// Throws Usage if run_job would refuse `destination`, and Io if it could not write or publish there. Leaves nothing
/// behind.
void check_destination(const Plan& plan, const std::filesystem::path& destination, bool overwrite);

/// Checks the plan and writes its target. `sources` are those of Plan::sources, in order. The destination appears
/// whole, synced and last; after a throw, Cancelled included, it is as it was. If only publishing failed, the
/// error says where the finished result is kept.
JobResult run_job(const Plan& plan, const std::vector<SourcePtr>& sources, const std::filesystem::path& destination,
                  const JobOptions& options = {});

/// Writes all of `source` as a native checkpoint with the same layouts.
JobResult save_checkpoint(const SourcePtr& source, const std::filesystem::path& destination,
                          const JobOptions& options = {});

} // namespace shardscope
