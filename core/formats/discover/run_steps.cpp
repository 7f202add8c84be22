#include "core/formats/discover/run_steps.hpp"

#include "core/formats/deepspeed/deepspeed.hpp"
#include "core/formats/discover/folder_search.hpp"
#include "core/formats/discover/run_names.hpp"
#include "core/formats/discover/whereabouts.hpp"
#include "core/formats/open.hpp"
#include "core/formats/orbax/orbax.hpp"
#include "core/formats/snapshot/snapshot.hpp"
#include "core/formats/step/step.hpp"
#include "core/formats/tensorflow/tensorflow.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/steps/numbered_names.hpp"
#include "core/steps/tracker.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope {

namespace {

constexpr int max_part_depth = 2;
bool has_checkpoint_extension(const Location& file)
{
    constexpr auto extensions = std::to_array<std::string_view>(
        {".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".msgpack", ".npz", ".npy", ".h5", ".keras", ".gguf"});
    return std::ranges::count(extensions, file.extension()) > 0;
}

/// These formats have numbered folders of their own, which are not steps.
bool is_one_checkpoint(const Probe& folder)
{
    try {
        return snapshot::try_open(folder) || orbax::try_open(folder);
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return true;
    }
}

bool holds_usual_checkpoint(const Probe& folder)
{
    try {
        return find_checkpoint(folder) != nullptr;
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return true;
    }
}

/// A step can hold numbered things, such as a DeepSpeed folder or the files of ranks, and is still no run of those.
bool is_trainer_step(const Probe& folder)
{
    const auto step = step_at(folder.path, folder.names);
    return step && (is_step_name(folder.path.absolute().normal()) || step->trainer != &trainers().back());
}

/// Numbered logs and pictures are not steps.
bool is_of_checkpoints(const Location& run, const Series& series, Readers readers)
{
    return std::any_of(series.rbegin(), series.rend(), [&](const NumberedName& step) {
        try {
            return step.is_temporary || has_checkpoint_extension(step.name) ||
                   find_checkpoint(Probe::of(run / step.name), is_file(run / step.name) ? readers : Readers::Usual);
        } catch (const Error&) {
            return true;
        }
    });
}

std::vector<StepCandidate> newest_first(const Location& run, const Series& series)
{
    std::vector<StepCandidate> steps;

    for (const NumberedName& entry : series) {
        StepCandidate& step = steps.emplace_back(StepCandidate{run / entry.name});

        if (entry.is_temporary) {
            step.objection = say(Cause::Unfinished, "its name marks an unfinished save");

        } else if (step.path.extension() == ".index") {
            step.path = step.path.with_extension("");
        }
    }
    std::ranges::reverse(steps);
    return steps;
}

std::vector<StepCandidate> numbered_steps(const Probe& run, std::string_view prefix, Readers readers)
{
    std::vector<Series> all = names_in_run(run).steps;
    std::erase_if(all, [&](const Series& series) {
        return std::ranges::none_of(series, [&](const NumberedName& step) { return step.name.starts_with(prefix); }) ||
               !is_of_checkpoints(run.path, series, readers);
    });
    if (all.size() > 1) {
        fail(ErrorKind::Usage, "{} holds several series of steps, such as {} and {}; choose one with {}", run.path,
             all[0].back().name, all[1].back().name, remedy("prefix"));
    }
    return all.empty() ? std::vector<StepCandidate>{} : newest_first(run.path, all.front());
}

/// The steps that a tracker, TensorFlow's `checkpoint` file or DeepSpeed's `latest` names, newest first.
std::vector<Location> named_steps(const Probe& run)
{
    try {
        if (const auto tracked = tracked_step(run.path, run.names)) {
            return {run.path / *tracked};
        }
        std::vector<Location> steps = tensorflow::listed_prefixes(run.path);
        std::ranges::reverse(steps);
        if (const SourcePtr tag = steps.empty() ? deepspeed::try_open_run(run) : nullptr) {
            steps.emplace_back(tag->checkpoint().location);
        }
        return steps;
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return {}; // The numbered steps do not depend on that file.
    }
}

/// The file that names the current step is written last, so a higher step is unfinished, or is left from before the run
/// was set back. Such a one is passed over at first, and is tried only if no other is sound.
std::vector<StepCandidate> in_named_order(std::vector<StepCandidate> numbered, const std::vector<Location>& named)
{
    if (named.empty()) {
        return numbered;
    }
    const auto found = std::ranges::find(numbered, named.front(), &StepCandidate::path);
    const auto current = found == numbered.end() ? numbered.begin() : found;
    std::vector<StepCandidate> steps(numbered.begin(), current);
    for (StepCandidate& higher : steps) {
        if (higher.objection.empty()) {
            higher.objection = fmt::format("the run names {} as its current step", named.front().name());
        }
    }
    std::ranges::transform(named, std::back_inserter(steps), [](const Location& path) { return StepCandidate{path}; });
    const std::set<Location> listed(named.begin(), named.end());
    std::copy_if(current, numbered.end(), std::back_inserter(steps),
                 [&](const StepCandidate& step) { return !listed.contains(step.path); });
    std::copy_if(numbered.begin(), current, std::back_inserter(steps),
                 [&](const StepCandidate& step) { return step.objection.empty() && !listed.contains(step.path); });
    return steps;
}

void add_parts(const Location& path, int depth, std::vector<SourcePtr>& parts);

/// `main` is what the folder opens as, and null if it holds several checkpoints.
void add_neighbours(const Probe& folder, const Checkpoint* main, int depth, std::vector<SourcePtr>& parts)
{
    for (const std::string& name : folder.names) {
        const Location entry = folder.path / name;
        const bool is_covered = main != nullptr && (entry == main->location || is_rank_name(name));
        if (name.starts_with('.') || is_covered) {
            continue;
        }
        if (is_folder(entry)) {
            add_parts(entry, depth + 1, parts);
        } else if (has_checkpoint_extension(entry) && (main == nullptr || !whole_of(entry))) {
            if (open_input(entry)->size_bytes() == 0) {
                open_checkpoint(entry.text()); // Says that it is empty.
            }
            add_parts(entry, depth, parts);
        }
    }
}

void add_parts(const Location& path, int depth, std::vector<SourcePtr>& parts)
{
    if (depth > max_part_depth) {
        return;
    }
    const Probe probe = Probe::of(path);
    SourcePtr main;
    try {
        // In a folder, a stray pickle must not make an unfinished step look whole.
        main = find_checkpoint(probe, probe.is_folder() || !parts.empty() ? Readers::Usual : Readers::AsLastResort);
        if (!main) {
            return;
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Usage || !probe.is_folder()) {
            throw;
        }
        const std::size_t before = parts.size();
        add_neighbours(probe, nullptr, depth, parts);
        if (parts.size() == before) {
            throw;
        }
        return;
    }
    const Checkpoint& opened = main->checkpoint();
    if (std::ranges::none_of(parts, [&](const SourcePtr& part) {
            return part->checkpoint().location == opened.location &&
                   part->checkpoint().fingerprint == opened.fingerprint;
        })) {
        parts.push_back(main);
    }
    const bool is_only_weights = opened.format == "safetensors" || opened.format == "torch" || opened.format == "flax";
    if (probe.is_folder() && (is_only_weights || folder_of(opened.location) == probe.path)) {
        add_neighbours(probe, &opened, depth, parts);
    }
}

} // namespace

std::vector<StepCandidate> step_candidates(const Location& run, std::string_view prefix)
{
    const Probe probe = Probe::of(run);
    if (!probe.is_folder() || is_trainer_step(probe) || is_one_checkpoint(probe)) {
        return {{run}};
    }
    std::vector<StepCandidate> steps = numbered_steps(probe, prefix, Readers::Usual);
    if (steps.empty() && !holds_usual_checkpoint(probe)) {
        steps = numbered_steps(probe, prefix, Readers::AsLastResort);
    }
    if (!prefix.empty()) {
        return steps;
    }
    steps = in_named_order(std::move(steps), named_steps(probe));
    for (const char* name : {"checkpoints", "checkpoint"}) {
        if (const Location inner = probe.path / name;
            steps.empty() && is_folder(inner) && !is_same_file(inner, probe.path)) {
            return step_candidates(inner);
        }
    }
    return steps.empty() ? std::vector<StepCandidate>{{probe.path}} : steps;
}

std::vector<SourcePtr> open_step_parts(const Location& step)
{
    const auto known = step_at(step);
    if (SourcePtr whole = known ? step::open_whole(*known) : nullptr) {
        return {std::move(whole)};
    }
    std::vector<SourcePtr> parts;
    add_parts(step, 0, parts);
    return parts;
}

} // namespace shardscope
