#include "core/run/job.hpp"

#include "core/formats/discover/folder_search.hpp"
#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/write/checked_job.hpp"
#include "core/run/write/copying.hpp"
#include "core/run/write/read_back.hpp"
#include "core/run/write/team_setup.hpp"
#include "core/run/write/team_steps.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <algorithm>
#include <chrono>
#include <random>

namespace shardscope {
namespace {

namespace fs = std::filesystem;

void require_free_disk(const CheckReport& check, const std::filesystem::path& destination)
{
    if (const auto free = free_disk_bytes(destination); free && check.disk_bytes > *free) {
        fail(ErrorKind::Io,
             "cannot write {}: the disk is full ({} is needed and {} is free); free some space or choose another "
             "destination",
             destination.string(), format_bytes(check.disk_bytes), format_bytes(*free));
    }
}

std::string overflows_text(const Overflows& overflows)
{
    std::string text;
    for (const auto& [leaf, count] : overflows) {
        text += fmt::format("{} {} ", leaf, count);
    }
    return text;
}

/// One for each tensor in which a cast overflowed, from the overflows_text of every member.
std::vector<std::string> overflow_warnings(const Plan& plan, std::span<const std::string> texts)
{
    Overflows overflows;
    for (const std::string& text : texts) {
        const auto words = split(text, ' ');
        for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
            overflows[parse_integer(words[i]).value()] += parse_integer(words[i + 1]).value();
        }
    }
    std::vector<std::string> warnings;
    warnings.reserve(overflows.size());
    for (const auto& [position, count] : overflows) {
        const Leaf& leaf = plan.target.leaves.at(position);
        warnings.push_back(printable(fmt::format("{}: {} overflowed {}", quoted_name(leaf), count_of(count, "value"),
                                                 name_of(leaf.type->dtype))));
    }
    return warnings;
}

WriterContext context_of(const Plan& plan, std::span<const Source* const> sources, const Workers& workers)
{
    std::map<std::size_t, LeafRef> opaque_origins;
    for (const PlanEntry& entry : plan.entries) {
        if (entry.target && entry.origin && plan.target.leaves[*entry.target].kind == LeafKind::Opaque) {
            opaque_origins.emplace(*entry.target, *entry.origin);
        }
    }
    const auto read_start = [&plan, sources, opaque_origins](std::size_t leaf, std::uint64_t size_bytes) {
        const LeafRef origin = opaque_origins.at(leaf);
        std::string bytes(std::min(size_bytes, plan.target.leaves[leaf].size_bytes()), '\0');
        sources[origin.source]->read(origin.leaf, {{0}, {std::ssize(bytes)}}, std::as_writable_bytes(std::span(bytes)));
        return bytes;
    };
    return {[&workers] { workers.poll(); }, read_start, plan.sources.front().location, plan.recipe.max_shard_bytes};
}

SourcePtr open_staged(const OutputFormat& format, const Checkpoint& target, const std::filesystem::path& path)
{
    SourcePtr result = format.read_back != nullptr ? format.read_back(target, path) : find_checkpoint(Probe::of(path));
    if (!result) {
        fail(ErrorKind::Corrupt, "{} cannot be read back; nothing was published", path.string());
    }
    return result;
}

/// A config or a tokenizer may have been put beside the old weights by hand, and only the new folder shows that.
void require_companions_kept(const OutputFormat& format, const std::filesystem::path& staged,
                             const std::filesystem::path& destination)
{
    for (const std::string& name : is_folder(destination) ? list_folder(destination) : std::vector<std::string>{}) {
        if (format.is_companion != nullptr && format.is_companion(name) && !is_file(staged / name)) {
            fail(ErrorKind::Usage,
                 "{} will not be overwritten, because its '{}' would be lost; move that file, or choose another "
                 "destination",
                 destination.string(), name);
        }
    }
}

std::string random_id()
{
    std::random_device device;
    return digest_text(std::uniform_int_distribution<std::uint64_t>()(device));
}

class Alone final : public Team {
public:
    [[nodiscard]] int member() const override { return 0; }
    [[nodiscard]] int size() const override { return 1; }
    std::vector<std::string> exchange(const std::string& message) override { return {message}; }
};

/// One member's part of a job. Member 0 leads: it holds the lock, writes the index and publishes.
class Job {
public:
    Job(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources, const fs::path& destination,
        const JobOptions& options, std::span<const int> owners, const CheckReport* checked)
        : team_(team), steps_(team, options.work), plan_(plan), sources_(sources), pointers_(sources.size()),
          destination_(destination), options_(options), owners_(owners), checked_(checked)
    {
        std::ranges::transform(sources, pointers_.begin(), &SourcePtr::get);
    }

    /// Gives the warnings.
    std::vector<std::string> run()
    {
        require_same_job(steps_.brief([&] { return check(); }));
        try {
            stage();
            steps_.watched([&] { require_equal_copies(plan_, pointers_, *workers_, team_.member(), team_.size()); });
            write();
            if (options_.verify) {
                begin(Phase::Verifying, own_bytes_);
                steps_.watched([&] { verify(); });
            }
            steps_.brief([&] { workers_->poll(); });
            steps_.brief([&] { publish(); });
        } catch (const Error& error) {
            rethrow_naming_destination(error);
        }
        return std::move(warnings_);
    }

private:
    [[nodiscard]] bool leads() const { return team_.member() == 0; }

    void begin(Phase phase, std::uint64_t total_bytes)
    {
        steps_.brief([&] { workers_->begin(phase, total_bytes); });
    }

    /// Gives what all members must agree on.
    std::string check()
    {
        check_ = checked_ != nullptr ? *checked_ : check_plan(plan_, checkpoints_of(sources_));
        require_no_problems(check_.problems);
        format_ = &output_format(plan_.target.format);
        workers_.emplace(steps_.work());
        check_destination(plan_, destination_, options_.overwrite);
        check_owners(plan_, format_->division == Division::ByRank, team_.size(), owners_);
        return team_.size() == 1 ? "" : job_identity(plan_, destination_, options_, owners_);
    }

    void stage()
    {
        const std::vector<std::string> places = steps_.brief([&]() -> std::string {
            if (!leads()) {
                return {};
            }
            staging_.emplace(destination_);
            // Again, because clearing a killed job's leftovers can put an old checkpoint back.
            check_destination(plan_, destination_, options_.overwrite);
            require_free_disk(check_, destination_);
            id_ = random_id();
            staged_ = staging_->path().key();
            return team_.size() == 1 ? "" : create_team_folder(staged_, destination_, id_);
        });
        if (team_.size() > 1) {
            id_ = fs::path(places.front()).filename();
            steps_.brief([&] { staged_ = find_team_folder(places.front(), destination_); });
        }
    }

    std::vector<bool> claim(std::span<const std::uint64_t> file_bytes)
    {
        files_ = file_bytes.size();
        const std::vector<int> owners = owners_.empty() || team_.size() == 1
                                            ? divide_by_bytes(file_bytes, team_.size())
                                            : std::vector(owners_.begin(), owners_.end());
        std::vector<bool> own(owners.size());
        std::transform(owners.begin(), owners.end(), own.begin(), [&](int owner) { return owner == team_.member(); });
        return own;
    }

    void create_writer()
    {
        if (leads() || format_->division != Division::None) {
            WriterContext context = context_of(plan_, pointers_, *workers_);
            context.share = {leads(), id_, [this](std::span<const std::uint64_t> sizes) { return claim(sizes); }};
            writer_ = format_->create(plan_.target, staged_, context);
            own_bytes_ = team_.size() == 1 ? plan_.totals.written : own_bytes(plan_, *writer_);
        }
    }

    void write()
    {
        begin(Phase::Preparing, leads() ? plan_.totals.written : 0);
        steps_.watched([&] { create_writer(); });

        begin(Phase::Copying, own_bytes_);
        warnings_ = overflow_warnings(plan_, steps_.watched([&] {
            return writer_ ? overflows_text(copy_leaves(plan_, pointers_, *writer_, *workers_)) : "";
        }));

        begin(Phase::Syncing, own_bytes_);
        const std::vector<std::string> receipts = steps_.watched([&] { return writer_ ? finish_files() : ""; });
        const std::string remarks = steps_.watched([&] { return leads() ? complete(receipts) : ""; }).front();
        for (const auto remark : split(remarks, '\0')) {
            if (!remark.empty()) {
                warnings_.emplace_back(remark);
            }
        }
    }

    /// Gives the receipt.
    std::string finish_files()
    {
        writer_->finish();
        // The leader syncs everything, but that does not reach what another machine has in its cache.
        for (const Location& file : leads() ? std::vector<Location>{} : writer_->own_files()) {
            workers_->poll();
            sync_path(file.key());
        }
        return writer_->receipt();
    }

    /// Gives the remarks, parted by NUL.
    std::string complete(std::span<const std::string> receipts)
    {
        writer_->write_index(receipts);
        std::vector<std::string> remarks = writer_->remarks();
        if (owners_.empty() && team_.size() > 1 && std::cmp_less(files_, team_.size())) {
            remarks.push_back(idle_note(plan_.target.format, files_, team_.size()));
        }
        if (staged_ != staging_->path().key()) {
            leave_team_folder(staged_, staging_->path().key());
        }
        staging_->sync();
        return join(remarks, std::string_view("\0", 1));
    }

    void verify()
    {
        if (!writer_) {
            return;
        }
        const fs::path result = team_.size() == 1 ? staged_ : outside_team_folder(staged_);
        if (leads()) {
            staging_->evict();
        }
        for (const Location& file : leads() ? std::vector<Location>{} : writer_->own_files()) {
            evict_file(file == staged_ ? result : result / fs::path(file.key()).lexically_relative(staged_));
        }
        require_result_matches(plan_, pointers_, *open_staged(*format_, plan_.target, result), *workers_,
                               [&](std::size_t leaf) { return own_regions(plan_, *writer_, leaf); });
    }

    void publish()
    {
        if (!leads()) {
            return;
        }
        if (options_.overwrite) {
            check_destination(plan_, destination_, true); // Files may have been put there meanwhile.
            require_companions_kept(*format_, staging_->path().key(), destination_);
        }
        staging_->publish(options_.overwrite);
        staging_.reset();
    }

    /// People know the destination, not the hidden folder in which it is built.
    [[noreturn]] void rethrow_naming_destination(const Error& error) const
    {
        if (error.kind() == ErrorKind::Cancelled) {
            fail(error.kind(), "the job was cancelled, and {} is as it was", destination_.string());
        }
        std::string sentence = error.what();
        for (const std::string staged : {staged_, team_.size() == 1 ? staged_ : outside_team_folder(staged_)}) {
            if (const auto at = sentence.find(staged); !staged.empty() && at != std::string::npos) {
                sentence.replace(at, staged.size(), destination_.string());
            }
        }
        throw Error(error.kind(), sentence);
    }

    Team& team_;
    TeamSteps steps_;
    const Plan& plan_;
    const std::vector<SourcePtr>& sources_;
    std::vector<const Source*> pointers_;
    const fs::path& destination_;
    const JobOptions& options_;
    std::span<const int> owners_;
    const CheckReport* checked_;

    CheckReport check_;
    const OutputFormat* format_ = nullptr;
    std::optional<Workers> workers_;
    std::optional<Staging> staging_;
    std::string id_;
    /// Where the writer writes.
    fs::path staged_;
    /// Null on a member that has no part in a format that cannot be divided.
    std::unique_ptr<CheckpointWriter> writer_;
    /// How many data files there are to divide.
    std::size_t files_ = 0;
    std::uint64_t own_bytes_ = 0;
    std::vector<std::string> warnings_;
};

JobResult run_timed(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources, const fs::path& destination,
                    const JobOptions& options, std::span<const int> owners, const CheckReport* checked)
{
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::string> warnings = Job(team, plan, sources, destination, options, owners, checked).run();
    return {plan.totals, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
            std::move(warnings)};
}

} // namespace

JobResult run_checked_job(Team* team, const Plan& plan, const CheckReport& check, const std::vector<SourcePtr>& sources,
                          const Location& destination, const JobOptions& options, std::span<const int> owners)
{
    Alone alone;
    return run_timed(team != nullptr ? *team : alone, plan, sources, destination.text(), options, owners, &check);
}

JobResult run_job_together(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources,
                           const fs::path& destination, const JobOptions& options, std::span<const int> owners)
{
    return run_timed(team, plan, sources, destination, options, owners, nullptr);
}

JobResult run_job(const Plan& plan, const std::vector<SourcePtr>& sources, const fs::path& destination,
                  const JobOptions& options)
{
    Alone alone;
    return run_job_together(alone, plan, sources, destination, options);
}

JobResult save_checkpoint(const SourcePtr& source, const std::filesystem::path& destination, const JobOptions& options)
{
    return run_job(make_plan(source->checkpoint(), {}), {source}, destination, options);
}

} // namespace shardscope
