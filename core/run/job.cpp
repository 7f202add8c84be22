#include "core/run/job.hpp"

#include "core/formats/folder_search.hpp"
#include "core/formats/safetensors/companions.hpp"
#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/model/slabs.hpp"
#include "core/model/strided_copy.hpp"
#include "core/model/text.hpp"
#include "core/plan/planner.hpp"
#include "core/run/comparison.hpp"
#include "core/run/leaf_walk.hpp"
#include "core/run/plan_file.hpp"
#include "core/storage/input_file.hpp"
#include "core/storage/staging.hpp"

#include <algorithm>
#include <chrono>

namespace shardscope {
namespace {

void require_free_disk(const CheckReport& check, const std::filesystem::path& destination)
{
    if (const auto free = free_disk_bytes(destination); free && check.disk_bytes > *free) {
        fail(ErrorKind::Io,
             "cannot write {}: the disk is full ({} is needed and {} is free); free some space or choose another "
             "destination",
             destination.string(), format_bytes(check.disk_bytes), format_bytes(*free));
    }
}

/// Hands each stored box its part of a slab, which is one run of that box.
void write_slab(CheckpointWriter& writer, std::size_t leaf, std::size_t item, const Box& slab,
                std::span<const std::byte> bytes, Buffer& regrouped)
{
    const BoxIndex& stored = writer.stored_boxes(leaf);
    for (const std::size_t i : stored.overlapping(slab)) {
        const Box& box = stored.boxes()[i];
        const Box part = *intersect(slab, box);
        const std::size_t size = part.element_count() * item;
        const std::uint64_t offset_bytes = box.position_of(part.offset) * item;
        if (is_one_run(part.shape, slab.shape)) {
            writer.write(leaf, i, offset_bytes, bytes.subspan(slab.position_of(part.offset) * item, size));
        } else {
            const auto run = regrouped.take(size);
            copy_box(part, item, bytes.data(), slab, run.data(), part);
            writer.write(leaf, i, offset_bytes, run);
        }
    }
}

/// Gives a warning for each tensor in which a cast overflowed.
std::vector<std::string> copy_leaves(const Plan& plan, std::span<const Source* const> sources, CheckpointWriter& writer,
                                     Workers& workers)
{
    std::vector<std::uint64_t> overflows(plan.target.leaves.size());
    auto entry = plan.entries.begin();
    walk_leaves(workers, sources, [&]() -> std::optional<LeafWalk> {
        entry = std::find_if(entry, plan.entries.end(),
                             [](const PlanEntry& candidate) { return !candidate.pieces.empty(); });
        if (entry == plan.entries.end()) {
            return std::nullopt;
        }
        const std::size_t leaf = *entry->target;
        LeafWalk walk{*plan.target.leaves[leaf].type, entry++->pieces, &writer.stored_boxes(leaf)};
        walk.consume = [&writer, leaf, item = item_bytes(walk.type.dtype)](
                           const Box& slab, std::span<const std::byte> bytes, WorkerMemory& memory) {
            write_slab(writer, leaf, item, slab, bytes, memory.regrouped);
        };
        walk.on_overflow = [&overflows, leaf](std::uint64_t count) { overflows[leaf] = count; };
        return walk;
    });
    std::vector<std::string> warnings;
    for (std::size_t i = 0; i < overflows.size(); ++i) {
        if (const Leaf& leaf = plan.target.leaves[i]; overflows[i] > 0) {
            warnings.push_back(printable(fmt::format("{}: {} overflowed {}", quoted_name(leaf),
                                                     count_of(overflows[i], "value"), name_of(leaf.type->dtype))));
        }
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
void require_companions_kept(const std::filesystem::path& staged, const std::filesystem::path& destination)
{
    for (const std::string& name : is_folder(destination) ? list_folder(destination) : std::vector<std::string>{}) {
        if (safetensors::is_companion_name(name) && !is_file(staged / name)) {
            fail(ErrorKind::Usage,
                 "{} will not be overwritten, because its '{}' would be lost; move that file, or choose another "
                 "destination",
                 destination.string(), name);
        }
    }
}

/// People know the destination, not the hidden folder in which it is built.
[[noreturn]] void rethrow_naming_destination(const Error& error, const Staging& staging,
                                             const std::filesystem::path& destination)
{
    std::string sentence = error.what();
    const std::string staged = staging.path();
    if (error.kind() == ErrorKind::Cancelled) {
        sentence = fmt::format("the job was cancelled, and {} is as it was", destination.string());
    } else if (const auto at = sentence.find(staged); at != std::string::npos) {
        sentence.replace(at, staged.size(), destination.string());
    }
    throw Error(error.kind(), sentence);
}

} // namespace

JobResult run_job(const Plan& plan, const std::vector<SourcePtr>& sources, const std::filesystem::path& destination,
                  const JobOptions& options)
{
    const auto start = std::chrono::steady_clock::now();
    const CheckReport check = check_plan(plan, checkpoints_of(sources));
    require_no_problems(check.problems);
    std::vector<const Source*> pointers(sources.size());
    std::ranges::transform(sources, pointers.begin(), &SourcePtr::get);
    const OutputFormat& format = output_format(plan.target.format);
    Workers workers(options.work);
    check_destination(plan, destination, options.overwrite);

    std::vector<std::string> warnings;
    Staging staging(destination);
    try {
        // Again, because clearing a killed job's leftovers can put an old checkpoint back.
        check_destination(plan, destination, options.overwrite);
        require_free_disk(check, destination);
        require_equal_copies(plan, pointers, workers);
        workers.begin(Phase::Preparing, plan.totals.written);
        const auto writer = format.create(plan.target, staging.path(), context_of(plan, pointers, workers));
        workers.begin(Phase::Copying, plan.totals.written);
        warnings = copy_leaves(plan, pointers, *writer, workers);
        workers.begin(Phase::Syncing, plan.totals.written);
        writer->finish();
        std::ranges::move(writer->remarks(), std::back_inserter(warnings));
        staging.sync();
        if (options.verify) {
            staging.evict();
            require_result_matches(plan, pointers, *open_staged(format, plan.target, staging.path()), workers);
        }
        workers.poll();
        if (options.overwrite) {
            check_destination(plan, destination, true); // Files may have been put there meanwhile.
            require_companions_kept(staging.path(), destination);
        }
        staging.publish(options.overwrite);
    } catch (const Error& error) {
        rethrow_naming_destination(error, staging, destination);
    }
    return {plan.totals, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
            std::move(warnings)};
}

JobResult save_checkpoint(const SourcePtr& source, const std::filesystem::path& destination, const JobOptions& options)
{
    return run_job(make_plan(source->checkpoint(), {}), {source}, destination, options);
}

} // namespace shardscope
