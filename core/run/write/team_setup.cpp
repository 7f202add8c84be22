#include "core/run/write/team_setup.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/plan_json.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/output_file.hpp"
#include "core/storage/staging.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace shardscope {

namespace fs = std::filesystem;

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
                 "the copies of '{}' cannot be compared when each process has only its own; keep them per rank",
                 entry.path);
        }
    }
}

std::string job_identity(const Plan& plan, const fs::path& destination, const JobOptions& options,
                         std::span<const int> owners)
{
    const auto digest = [](const std::string& text) { return digest_text(digest_of(bytes_of(text))); };
    return fmt::format("{} {} {}{} {}", digest(plan_to_json({plan, ""})), digest(resolved_path(destination).name()),
                       options.overwrite, options.verify, digest_text(digest_of(std::as_bytes(owners))));
}

void require_same_job(std::span<const std::string> identities)
{
    constexpr std::array subjects{"plan", "destination", "choice of overwrite and verify", "division of the ranks"};
    const auto first = split(identities.front(), ' ');
    for (std::size_t member = 1; member < identities.size(); ++member) {
        const auto other = split(identities[member], ' ');
        for (std::size_t i = 0; i < subjects.size(); ++i) {
            if (i >= std::min(first.size(), other.size()) || other[i] != first[i]) {
                fail(ErrorKind::Usage, "process {} has another {} than process 0; give every process the same", member,
                     subjects[i]);
            }
        }
    }
}

std::string create_team_folder(const fs::path& staged, const fs::path& destination, const std::string& id)
{
    const fs::path folder = staged.parent_path() / id;
    create_folder(folder);
    return folder.lexically_relative(resolved_path(destination).parent().key());
}

fs::path find_team_folder(const std::string& place, const fs::path& destination)
{
    const fs::path resolved = resolved_path(destination).key();
    fs::path folder = resolved.parent_path();
    // Opening each folder on the way makes NFS drop what it remembers of it.
    const auto opens = [&] {
        return static_cast<bool>(Descriptor(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    };
    for (const fs::path& name : fs::path(place)) {
        opens();
        folder /= name;
    }
    if (!opens()) {
        fail(ErrorKind::Usage,
             "{} is not the folder that process 0 writes in; choose a destination on a file system that all processes "
             "share",
             resolved.parent_path().string());
    }
    return folder / resolved.filename();
}

fs::path outside_team_folder(const fs::path& written)
{
    return written.parent_path().parent_path() / written.filename();
}

void leave_team_folder(const fs::path& written, const fs::path& staged)
{
    std::error_code error;
    fs::rename(written, staged, error);
    if (error) {
        fail_system("rename to", staged, error.value());
    }
}

std::string idle_note(std::string_view format, std::size_t files, int members)
{
    if (files <= 1) {
        return fmt::format("this {} output cannot be divided, so process 0 of {} wrote all of it", format, members);
    }
    return fmt::format("this {} output has {} data files, so only {} of the {} processes wrote", format, files, files,
                       members);
}

} // namespace shardscope
