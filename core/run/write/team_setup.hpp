#pragma once

#include "core/run/job.hpp"

/// What several processes settle before they write one checkpoint.
namespace shardscope {

/// Throws Usage unless `owners` is empty or can be followed by that many members.
void check_owners(const Plan& plan, bool has_rank_files, int members, std::span<const int> owners);

/// Digests of all that members must have in common.
std::string job_identity(const Plan& plan, const std::filesystem::path& destination, const JobOptions& options,
                         std::span<const int> owners);

/// Throws Usage unless the job_identity of all members is the same.
void require_same_job(std::span<const std::string> identities);

/// Creates a folder named `id` beside the `staged` path of a Staging, and gives its path from the destination's folder.
/// A team writes in there, so that a member that outlives a killed job cannot touch the files of the next job.
std::string create_team_folder(const std::filesystem::path& staged, const std::filesystem::path& destination,
                               const std::string& id);

/// Where this member must write, given what create_team_folder gave. Throws Usage if it does not see that folder.
std::filesystem::path find_team_folder(const std::string& place, const std::filesystem::path& destination);

/// The Staging's path, given what find_team_folder gave.
std::filesystem::path outside_team_folder(const std::filesystem::path& written);

/// Moves what a team has written to the Staging's path.
void leave_team_folder(const std::filesystem::path& written, const std::filesystem::path& staged);

/// Tells why some members had nothing to write. `files` is 0 for a format that cannot be divided.
std::string idle_note(std::string_view format, std::size_t files, int members);

} // namespace shardscope
