#include "core/run/write/team_setup.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/plan_json.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

namespace shardscope {

void check_owners(const Plan& plan, bool has_rank_files, int members, std::span<const int> owners)
{
    for (const int owner : owners) {
        if (owner < 0 || owner >= members) {
            fail(ErrorKind::Usage, "a rank is given to process {}, but the processes are 0 to {}", owner, members - 1);
        }
    }
    if (owners.empty() || members == 1) {
        return;
    }
    if (!has_rank_files) {
        fail(ErrorKind::Usage,
             "{} has no file for each rank, so {} processes cannot each save their own shards to it; save as hdf5, and "
             "convert that",
             plan.target.format, members);
    }
    if (std::ssize(owners) != plan.target.mesh.ranks()) {
        fail(ErrorKind::Usage, "the target has {}, but {} given to processes",
             count_of(plan.target.mesh.ranks(), "rank"), count_of(owners.size(), "is", "are"));
    }
    for (const PlanEntry& entry : plan.entries) {
        if (!entry.equal_copies.empty()) {
            fail(ErrorKind::Usage,
                 "the copies of {} cannot be compared when each process has only its own; keep them per rank",
                 leaf_name(entry.path));
        }
    }
}

Json job_identity(const Plan& plan, const Location& destination, const JobOptions& options, std::span<const int> owners)
{
    return Json::array({{"plan", digest_of(bytes_of(plan_to_json({plan, ""})))},
                        {"destination", resolved_path(destination).name()},
                        {"choice of overwrite and verify", {options.overwrite, options.verify}},
                        {"division of the ranks", digest_of(std::as_bytes(owners))}});
}

void require_same_job(std::span<const Json> identities)
{
    for (std::size_t member = 1; member < identities.size(); ++member) {
        for (std::size_t i = 0; i < identities.front().size(); ++i) {
            if (const Json& wanted = identities.front()[i]; identities[member].at(i) != wanted) {
                fail(ErrorKind::Usage, "process {} has another {} than process 0; give every process the same", member,
                     wanted[0].get<std::string>());
            }
        }
    }
}

Message idle_note(std::string_view format, std::size_t files, int members)
{
    if (files <= 1) {
        return say("this {} output cannot be divided, so process 0 of {} wrote all of it", format, members);
    }
    return say("this {} output has {} data files, so only {} of the {} processes wrote", format, files, files, members);
}

} // namespace shardscope
