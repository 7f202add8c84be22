#pragma once

#include "core/model/json.hpp"
#include "core/run/job.hpp"
#include "core/storage/location.hpp"

/// What several processes settle before they write one checkpoint.
namespace shardscope {

/// Throws Usage unless `owners` is empty or can be followed by that many members.
void check_owners(const Plan& plan, bool has_rank_files, int members, std::span<const int> owners);

/// Digests of all that members must have in common.
Json job_identity(const Plan& plan, const Location& destination, const JobOptions& options,
                  std::span<const int> owners);

/// Throws Usage unless the job_identity of all members is the same.
void require_same_job(std::span<const Json> identities);

/// Tells why some members had nothing to write. `files` is 0 for a format that cannot be divided.
Message idle_note(std::string_view format, std::size_t files, int members);

} // namespace shardscope
