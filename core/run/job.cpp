#include "core/run/job.hpp"

#include "core/formats/discover/folder_search.hpp"
#include "core/formats/table.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/run/engine/owed_checks.hpp"
#include "core/run/engine/team_steps.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/plan_sources.hpp"
#include "core/run/write/bucket_terms.hpp"
#include "core/run/write/carrying.hpp"
#include "core/run/write/checked_job.hpp"
#include "core/run/write/copying.hpp"
#include "core/run/write/destination.hpp"
#include "core/run/write/packaging.hpp"
#include "core/run/write/read_back.hpp"
#include "core/run/write/team_setup.hpp"
#include "core/steps/tracker.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"
#include "core/storage/remote/waiting.hpp"
#include "core/storage/staging.hpp"
#include "core/storage/stores.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace shardscope {
namespace {

Json surprises_to_json(const LeafSurprises& surprises)
{
    Json rows = Json::array();
    for (const auto& [position, met] : surprises) {
        rows.push_back({position, met.overflows, met.new_nans, met.disagreements});
    }
    return rows;
}

/// From what surprises_to_json gave on every member.
std::vector<Notice> team_surprise_warnings(const Plan& plan, std::span<const Json> by_member)
{
    LeafSurprises surprises;
    for (const Json& own : by_member) {
        for (const Json& row : own) {
            surprises[row.at(0)] += Surprises{row.at(1), row.at(2), row.at(3)};
        }
    }
    return surprise_warnings(plan.target, surprises);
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
    const Checkpoint& first = sources.front()->checkpoint();
    return {[&workers] { workers.poll(); }, read_start, neighbours_of(first.location, first.files),
            plan.recipe.max_shard_bytes};
}

SourcePtr open_staged(const OutputFormat& format, const Checkpoint& target, const Location& path)
{
    SourcePtr result = format.read_back != nullptr ? format.read_back(target, path) : find_checkpoint(Probe::of(path));
    if (!result) {
        fail(ErrorKind::Corrupt, "{} cannot be read back; nothing was published", path);
    }
    return result;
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
    Job(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources, Location destination,
        const JobOptions& options, std::span<const int> owners, const CheckReport* checked)
        : team_(team), steps_(team, options.work), completed_(with_step_contents(plan, checkpoints_of(sources))),
          plan_(completed_ ? *completed_ : plan), sources_(sources), pointers_(pointers_to(sources)),
          destination_(std::move(destination)), options_(options), owners_(owners), checked_(checked)
    {
    }

    JobResult run()
    {
        const auto start = std::chrono::steady_clock::now();
        forget_listings();
        require_same_job(steps_.brief([&] { return check(); }));
        try {
            stage();
            steps_.watched([&] { require_equal_copies(plan_, pointers_, *workers_, team_.member(), team_.size()); });
            write();
            if (options_.verify) {
                begin(Phase::Verifying, own_bytes_);
                watched([&] { verify(); });
            }
            steps_.brief([&] { workers_->poll(); });
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Cancelled) {
                fail(error.kind(), "the job was cancelled, and {} is as it was", destination_);
            }
            // People know the destination, not the hidden folder in which it is built.
            throw Error(with_files_moved(error.message(), staged_.text(), destination_.text()), error.kind());
        }
        const std::vector<Json> published = steps_.brief([&] { return leads() ? publish() : Json(); });
        JobResult result{plan_.totals, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
        for (const Json& notice : published.front()) {
            result.notices.push_back({notice.at(0), decode_message(notice.at(1).get<std::string>())});
            result.warnings.push_back(result.notices.back().message.text());
        }
        return result;
    }

private:
    [[nodiscard]] bool leads() const { return team_.member() == 0; }

    /// Where the writer writes.
    [[nodiscard]] Location weights() const
    {
        return package_ && !package_->within.empty() ? staged_ / package_->within : staged_;
    }

    void begin(Phase phase, std::uint64_t total_bytes)
    {
        steps_.brief([&] { workers_->begin(phase, total_bytes); });
    }

    [[nodiscard]] bool is_distant() const { return destination_.store().is_distant(); }
    [[nodiscard]] std::uint64_t upload_bytes() const { return is_distant() ? options_.work.memory_bytes / 2 : 0; }

    /// A step in which a wait for a distant store can be cancelled. No member goes on from it with an upload still
    /// running, which could otherwise arrive after the leader has cleared up.
    std::vector<Json> watched(const TeamSteps::Body& body)
    {
        return steps_.watched([&] {
            const auto settle = [&] {
                if (is_distant()) {
                    staged_.store().sync(staged_);
                }
            };
            try {
                const remote::PollScope polling([this] { workers_->poll(); });
                Json result = body();
                settle();
                return result;
            } catch (const Error&) {
                if (!leads()) {
                    settle();
                }
                throw;
            }
        });
    }

    [[nodiscard]] StagingTerms staging_terms() const
    {
        if (!is_distant()) {
            return {.threads = workers_->threads()};
        }
        const Neighbours source = package_ ? Neighbours() : context_of(plan_, pointers_, *workers_).source;
        return {marker_of(plan_, destination_, source), upload_bytes(), options_.verify};
    }

    /// Gives what all members must agree on.
    Json check()
    {
        check_ = checked_ != nullptr ? *checked_ : check_plan(plan_, checkpoints_of(sources_));
        require_no_problems(check_.problems);
        format_ = &output_format(plan_.target.format);
        package_ = package_of(plan_, destination_);
        workers_.emplace(steps_.work(), upload_bytes());
        (leads() ? examine_destination : require_replaceable)(plan_, destination_, options_.overwrite);
        check_owners(plan_, format_->division == Division::ByRank, team_.size(), owners_);
        return team_.size() == 1 ? Json() : job_identity(plan_, destination_, options_, owners_);
    }

    void stage()
    {
        const auto open_staging = [&] {
            const remote::PollScope polling([this] { workers_->poll(); });
            staging_ = destination_.store().stage(destination_, staging_terms());
            // Again, because clearing a killed job's leftovers can put an old checkpoint back.
            require_replaceable(plan_, destination_, options_.overwrite);
            require_free_space(destination_, check_.disk_bytes);
            return staging_->id();
        };
        id_ = steps_.brief([&] { return leads() ? open_staging() : ""; }).front().get<std::string>();
        steps_.brief([&] {
            const auto found =
                leads() ? staging_->path() : destination_.store().find_staged(destination_, id_, staging_terms());
            if (!found) {
                fail(ErrorKind::Usage,
                     "{} is not the folder that process 0 writes in; choose a destination on a file system that all "
                     "processes share",
                     resolved_path(destination_).parent());
            }
            staged_ = *found;
            workers_->set_spill_folder(is_distant() ? "" : staged_.parent().key());
        });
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
            context.writes_beside_old = is_distant() && options_.overwrite && !package_;
            // A package's weights have the usual names, whatever the source's are called.
            const Neighbours source = package_ ? std::exchange(context.source, {}) : context.source;
            if (package_ && (!package_->stacked.empty() || !package_->objects.empty())) {
                as_packaged_ = as_packaged(plan_.target, *package_);
            }
            if (weights() != staged_) {
                create_folder(weights().parent());
            }
            writer_ = format_->create(as_packaged_ ? *as_packaged_ : plan_.target, weights(), context);
            own_bytes_ = team_.size() == 1 ? plan_.totals.written : own_bytes(plan_, *writer_);
            if (leads()) {
                carried_ = plan_carrying(plan_, source, destination_);
                write_carried(carried_, staged_, context.poll);
                write_saved(package_.value_or(families::Package()), staged_);
            }
        }
    }

    void write()
    {
        begin(Phase::Preparing, leads() ? plan_.totals.written : 0);
        watched([&] { create_writer(); });

        begin(Phase::Copying, own_bytes_);
        notices_ = team_surprise_warnings(
            plan_, watched([&] {
                return surprises_to_json(writer_ ? copy_leaves(plan_, pointers_, *writer_, *workers_, upload_bytes(),
                                                               team_.size() > 1 ? &owed_ : nullptr)
                                                 : LeafSurprises{});
            }));

        if (team_.size() > 1) {
            owed_.settle(steps_, team_.member(), pointers_, *workers_);
        }

        begin(Phase::Syncing, own_bytes_);
        const Json receipts = watched([&] { return writer_ ? finish_files() : ""; });
        watched([&] {
            if (leads()) {
                writer_->write_index(receipts.get<std::vector<std::string>>());
                staging_->seal();
            }
        });
    }

    /// Gives the receipt.
    std::string finish_files()
    {
        writer_->finish();
        // The leader syncs everything, but that does not reach what another machine has in its cache.
        for (const Location& file : leads() ? std::vector<Location>{} : writer_->own_files()) {
            workers_->poll();
            file.store().sync(file);
        }
        return writer_->receipt();
    }

    void verify()
    {
        if (!writer_) {
            return;
        }
        for (const Location& written : leads() ? std::vector{staged_} : writer_->own_files()) {
            written.store().evict(written);
        }
        require_result_matches(plan_, pointers_, *open_staged(*format_, plan_.target, weights()), *workers_,
                               [&](std::size_t leaf) { return own_regions(plan_, *writer_, leaf); });
    }

    void add_notices(const std::vector<Notice>& more) { notices_.insert(notices_.end(), more.begin(), more.end()); }

    /// Gives the job's notices, for all members.
    Json publish()
    {
        add_notices(notices_on_name(plan_, destination_));
        add_notices(carried_.notices);
        add_notices(writer_->notices());
        if (owners_.empty() && team_.size() > 1 && std::cmp_less(files_, team_.size())) {
            notices_.push_back({Notice::Level::Note, idle_note(plan_.target.format, files_, team_.size())});
        }
        try {
            if (options_.overwrite) { // Files may have been put there, or edited, meanwhile.
                add_notices(require_replaceable(plan_, destination_, true));
                if (const CarriedFiles kept = plan_keeping(plan_, carried_, destination_); !kept.files.empty()) {
                    write_carried(kept, staged_, {});
                    staging_->seal();
                    add_notices(kept.notices);
                }
            }
            staging_->publish(options_.overwrite);
        } catch (const Error& error) {
            if (const auto kept = staging_->keep()) {
                fail(error.kind(), "{}; the finished result is kept as {}, so move it to where it belongs", error,
                     *kept);
            }
            throw;
        }
        staging_.reset();
        if (plan_.target.step) {
            add_notices(update_tracker(*plan_.target.step, destination_));
        }
        Json encoded = Json::array();
        for (const auto& [level, message] : notices_) {
            encoded.push_back({level, encode_message(message)});
        }
        return encoded;
    }

    Team& team_;
    TeamSteps steps_;
    std::optional<Plan> completed_;
    const Plan& plan_;
    const std::vector<SourcePtr>& sources_;
    std::vector<const Source*> pointers_;
    Location destination_;
    const JobOptions& options_;
    std::span<const int> owners_;
    const CheckReport* checked_;

    CheckReport check_;
    const OutputFormat* format_ = nullptr;
    std::optional<Workers> workers_;
    std::unique_ptr<Staging> staging_;
    std::string id_;
    /// What becomes the destination.
    Location staged_;
    std::optional<families::Package> package_;
    std::optional<Checkpoint> as_packaged_;
    /// Null on a member that has no part in a format that cannot be divided.
    std::unique_ptr<CheckpointWriter> writer_;
    /// How many data files there are to divide.
    std::size_t files_ = 0;
    std::uint64_t own_bytes_ = 0;
    OwedChecks owed_;
    CarriedFiles carried_;
    std::vector<Notice> notices_;
};

} // namespace

void check_destination(const Plan& plan, const std::filesystem::path& destination, bool overwrite)
{
    forget_listings();
    examine_destination(plan, destination, overwrite);
}

JobResult run_checked_job(Team* team, const Plan& plan, const CheckReport& check, const std::vector<SourcePtr>& sources,
                          const Location& destination, const JobOptions& options, std::span<const int> owners)
{
    Alone alone;
    return Job(team != nullptr ? *team : alone, plan, sources, destination, options, owners, &check).run();
}

JobResult run_job_together(Team& team, const Plan& plan, const std::vector<SourcePtr>& sources,
                           const std::filesystem::path& destination, const JobOptions& options,
                           std::span<const int> owners)
{
    return Job(team, plan, sources, destination, options, owners, nullptr).run();
}

JobResult run_job(const Plan& plan, const std::vector<SourcePtr>& sources, const std::filesystem::path& destination,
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
