#include "core/formats/discover/folder_search.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/discover/latest_step.hpp"
#include "core/formats/discover/rank_files.hpp"
#include "core/formats/discover/run_names.hpp"
#include "core/formats/megatron/megatron.hpp"
#include "core/formats/step/step.hpp"
#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <exception>

namespace shardscope {

namespace {

/// Enough for checkpoints/iter_100/mp_rank_00/, and an end to loops of symbolic links.
constexpr int max_search_depth = 4;
constexpr std::size_t max_loose_entries = 10'000;
/// A search for loose checkpoints ends at this many, since it then only has to give examples.
constexpr std::size_t max_names_offered = 4;

/// One thing in a folder that is a checkpoint, whether or not it opens.
struct Candidate {
    Message label;
    SourcePtr source;
    std::exception_ptr failure;

    [[nodiscard]] SourcePtr take() const
    {
        if (failure) {
            std::rethrow_exception(failure);
        }
        return source;
    }
};

using Candidates = std::vector<Candidate>;

void consider(Candidates& found, Message label, const std::function<SourcePtr()>& open)
{
    try {
        SourcePtr source = open();
        const auto is_same = [&](const Candidate& other) {
            return other.source && other.source->checkpoint().location == source->checkpoint().location &&
                   other.source->checkpoint().fingerprint == source->checkpoint().fingerprint;
        };
        if (source && std::ranges::none_of(found, is_same)) {
            found.push_back({std::move(label), std::move(source)});
        }
    } catch (const Error& error) {
        // What this user may never read can be passed by, like lost+found; a failing disk cannot.
        if (error.message().facts().cause == Cause::Unavailable) {
            throw;
        }
        found.push_back({std::move(label), nullptr, std::current_exception()});
    }
}

Message labels_of(const Candidates& found)
{
    std::vector<Message> labels(std::min(found.size(), max_names_offered));
    std::ranges::transform(std::span(found).first(labels.size()), labels.begin(), &Candidate::label);
    return say("{}{}", listed(labels), found.size() >= max_names_offered ? ", …" : "");
}

struct Search {
    int depth = 0;
    bool asks_rare_readers = false;
    Steps steps = Steps::Model;

    [[nodiscard]] Search at(int other_depth) const { return {other_depth, asks_rare_readers, steps}; }
};

SourcePtr search(const Probe& probe, Search how);

OpenEntry entry_opener(Search how)
{
    return [how](const Location& path) { return search(Probe::of(path), how); };
}

/// For one rank's file or folder, which is no step however it looks.
OpenEntry part_opener(Search how)
{
    return entry_opener({how.depth, how.asks_rare_readers, Steps::Ignored});
}

Candidates loose_checkpoints(const Probe& folder, const std::vector<std::string>& names, Search how)
{
    Candidates found;
    for (const std::string& name : names) {
        const Location path = folder.path / name;
        if (found.size() < max_names_offered && (is_file(path) || is_folder(path))) {
            // Other folders are not searched: someone's home holds checkpoints too, somewhere.
            const bool leads_on = name == "checkpoints" || name == "checkpoint" || name == "snapshots";
            consider(found, name, [&] { return search(Probe::of(path), leads_on ? how : how.at(max_search_depth)); });
        }
    }
    return found;
}

SourcePtr search_folder(const Probe& folder, Search how)
{
    const SortedNames names = names_in_run(folder);
    if (names.others.size() > max_loose_entries) {
        fail(ErrorKind::Unsupported, "{} has {}, past the limit of {} that are searched; name the checkpoint to open",
             folder.path, count_of(names.others.size(), "entry", "entries"), max_loose_entries);
    }
    Candidates found;
    for (const Series& steps : names.steps) {
        consider(found, steps.back().name, [&] { return open_latest_step(folder, steps, entry_opener(how)); });
    }
    const bool has_steps = !found.empty();
    for (const Series& parts : names.ranks) {
        consider(found,
                 parts.size() > 1 ? say("{} (with {}, for all its ranks)", parts.front().name, option_name("merge"))
                                  : parts.front().name,
                 [&] {
                     return ranks::open_rank_files(folder.path, parts, part_opener(how), folder.path,
                                                   how.steps != Steps::RanksApart);
                 });
    }
    const Candidates loose = loose_checkpoints(folder, names.others, how);
    if (has_steps && found.size() == 1 && !loose.empty()) {
        return with_note(found.front().take(),
                         say("{} also holds {}, which can be opened by name", folder.path, labels_of(loose)));
    }
    found.insert(found.end(), loose.begin(), loose.end());
    if (found.size() > 1) {
        fail(ErrorKind::Usage, "{} holds several checkpoints: {}; name the one to open", folder.path, labels_of(found));
    }
    return found.empty() ? nullptr : found.front().take();
}

SourcePtr first_to_open(std::span<const TryOpen> candidates, const Probe& probe)
{
    for (const TryOpen try_open : candidates) {
        if (SourcePtr source = try_open(probe)) {
            return source;
        }
    }
    return nullptr;
}

SourcePtr search_as_no_step(const Probe& probe, Search how, const std::optional<Step>& step)
{
    if (SourcePtr source = how.asks_rare_readers ? open_exactly(probe) : first_to_open(readers(), probe)) {
        return source;
    }
    const bool joins_ranks = probe.is_folder() && how.steps != Steps::RanksApart && how.steps != Steps::ToMerge;
    if (SourcePtr joined = joins_ranks ? megatron::try_join_ranks(probe) : nullptr) {
        return joined;
    }
    // The files of a model that are the whole folder are left to the search.
    const bool names_model =
        step && !step->is_inferred && (step->members.empty() || !step->members.front().name.empty());
    if (SourcePtr model = names_model ? step::open_model(*step) : nullptr) {
        return model;
    }
    return probe.is_folder() && how.depth < max_search_depth ? search_folder(probe, how.at(how.depth + 1)) : nullptr;
}

SourcePtr search(const Probe& probe, Search how)
{
    const bool may_be_step = probe.is_folder() && how.steps != Steps::Ignored && how.steps != Steps::RanksApart;
    const auto step = may_be_step ? step_at(probe.path, probe.names) : std::nullopt;
    if (SourcePtr whole = step && how.steps == Steps::Whole ? step::open_whole(*step) : nullptr) {
        return whole;
    }
    const SourcePtr source = search_as_no_step(probe, how, step);
    return source && step ? step::with_rest_noted(source, *step) : source;
}

} // namespace

SourcePtr open_exactly(const Probe& probe)
{
    const SourcePtr source = first_to_open(readers(), probe);
    return source || probe.is_folder() ? source : first_to_open(rare_readers(), probe);
}

SourcePtr find_checkpoint(const Probe& probe, Readers readers, Steps steps)
{
    const bool has_last_resort = readers == Readers::AsLastResort;
    if (!probe.is_folder()) {
        return search(probe, {.asks_rare_readers = has_last_resort});
    }
    const SourcePtr source = search(probe, {.steps = steps});
    return source || !has_last_resort ? source : search_folder(probe, {1, true, steps});
}

SourcePtr open_rank_siblings(const Location& part, Steps steps)
{
    const Location folder = folder_of(part);
    const SortedNames names = sort_names(folder, list_folder(folder));
    const Series* parts = series_with(names.ranks, part.name());
    SourcePtr source = parts != nullptr ? ranks::open_rank_files(folder, *parts, part_opener({1, true}), part,
                                                                 steps != Steps::RanksApart)
                                        : nullptr;
    if (!source) {
        fail(ErrorKind::NotFound, "{} is not one of the files of several ranks", part);
    }
    return source;
}

} // namespace shardscope
