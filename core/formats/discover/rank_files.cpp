#include "core/formats/discover/rank_files.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/joining/join.hpp"
#include "core/formats/torch/sharded_ranks.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope::ranks {

namespace {

/// " (so are those of ranks 4, 7)", of the ranks after `first`; empty if there are none.
std::string other_lost_ranks(const Series& parts, std::int64_t first)
{
    constexpr std::size_t max_named = 64;
    const std::int64_t end = std::max(parts.back().numbers.front(), parts.front().world_size.value_or(0));
    std::vector<std::int64_t> lost;
    for (std::int64_t rank = first + 1; rank < end && lost.size() < max_named; ++rank) {
        if (!std::ranges::binary_search(parts, std::vector{rank}, {}, &NumberedName::numbers)) {
            lost.push_back(rank);
        }
    }
    if (lost.empty()) {
        return {};
    }
    return fmt::format(" (so {} {}{})", lost.size() > 1 ? "are those of ranks" : "is that of rank",
                       shardscope::join(lost, ", "), lost.size() == max_named ? " and perhaps more" : "");
}

void require_every_rank(const Location& folder, const Series& parts)
{
    std::int64_t expected = 0;
    for (const NumberedName& part : parts) {
        if (part.is_temporary) {
            fail(Cause::Unfinished, "{} is an unfinished save: {} has a temporary name", folder, part.name);
        }
        if (part.numbers.front() < expected) {
            fail(ErrorKind::Usage, "{} holds both {} and {} for rank {}; move one away", folder,
                 parts[expected - 1].name, part.name, expected - 1);
        }
        if (part.numbers.front() > expected) {
            fail(Cause::Missing,
                 "{} holds {}, but the file of rank {} is missing{}; copy it too, or name one file to open it alone",
                 folder, part.name, expected, other_lost_ranks(parts, expected));
        }
        ++expected;
    }
    if (const auto world = parts.front().world_size; world && *world > expected) {
        fail(Cause::Missing, "{} is one of {} files, but that of rank {} is missing{}; copy it too",
             (folder / parts.front().name), *world, expected, other_lost_ranks(parts, expected));
    }
}

/// Megatron keeps the state of a distributed optimizer beside the model's file.
Location checkpoint_in(const Location& part)
{
    const Location megatron = part / "model_optim_rng.pt";
    return is_file(megatron) ? megatron : part;
}

/// For each path, in the order of first appearance, the ranks that have it and where.
std::vector<std::vector<std::pair<int, std::size_t>>> leaves_by_path(const std::vector<SourcePtr>& sources)
{
    std::vector<std::vector<std::pair<int, std::size_t>>> groups;
    std::unordered_map<std::string_view, std::size_t> group_of;
    for (std::size_t rank = 0; rank < sources.size(); ++rank) {
        const Checkpoint& part = sources[rank]->checkpoint();
        for (std::size_t i = 0; i < part.leaves.size(); ++i) {
            if (part.leaves[i].rank) {
                fail(ErrorKind::Unsupported, "{} holds the state of several ranks itself; open it alone",
                     part.location);
            }
            const auto [entry, is_new] = group_of.try_emplace(part.leaves[i].path, groups.size());
            (is_new ? groups.emplace_back() : groups[entry->second]).emplace_back(static_cast<int>(rank), i);
        }
    }
    return groups;
}

SourcePtr side_by_side(const std::vector<SourcePtr>& sources, const Location& location)
{
    SourceBuilder builder(std::string(ranks_format), location);
    Checkpoint& all = builder.checkpoint();
    all.mesh = Mesh::unnamed(static_cast<int>(sources.size()));
    all.root = sources.front()->checkpoint().root;
    all.metadata = sources.front()->checkpoint().metadata;
    all.has_checksums = true;
    Fingerprint fingerprint;
    for (const SourcePtr& source : sources) {
        const Checkpoint& part = source->checkpoint();
        if (part.root.has_value() != all.root.has_value()) {
            fail(ErrorKind::Unsupported, "of {} and {}, one holds a tree and one a bare leaf; open each alone",
                 sources.front()->checkpoint().location, part.location);
        }
        fingerprint.add(part.fingerprint);
        all.has_checksums = all.has_checksums && part.has_checksums;
        all.nodes.insert(part.nodes.begin(), part.nodes.end());
        for (const Notice& notice : part.notices) {
            if (std::ranges::count(all.notes, notice.message.text()) == 0) {
                add_notice(all, notice.message, notice.level);
            }
        }
    }
    all.fingerprint = fingerprint.text();
    const auto groups = leaves_by_path(sources);
    for (const auto& group : groups) {
        for (const auto& [rank, position] : group) {
            Leaf leaf = sources[rank]->checkpoint().leaves[position];
            leaf.rank = rank;
            leaf.layout = replicated_layout();
            builder.add(std::move(leaf), [source = sources[rank], i = position] { return source->stored(i); });
        }
    }
    add_notice(all, advice_on_joining(groups.size()));
    return with_checks_of(std::move(builder).build(), sources);
}

} // namespace

SourcePtr open_rank_files(const Location& folder, const Series& parts, const OpenEntry& open, const Location& location,
                          bool joins_shards)
{
    if (joins_shards && !parts.front().is_temporary && torch::holds_shards(folder / parts.front().name)) {
        require_every_rank(folder, parts);
        std::vector<Location> files;
        std::ranges::transform(parts, std::back_inserter(files),
                               [&](const NumberedName& part) { return folder / part.name; });
        return torch::open_sharded_ranks(files, location);
    }
    std::vector<SourcePtr> sources(parts.size());
    for_each_file(folder, parts.size(), [&](std::size_t i) {
        sources[i] = parts[i].is_temporary ? nullptr : open(checkpoint_in(folder / parts[i].name));
    });
    if (std::ranges::all_of(sources, std::logical_not{})) {
        return nullptr;
    }
    require_every_rank(folder, parts);
    if (const auto lost = std::ranges::find(sources, nullptr); lost != sources.end()) {
        fail(Cause::Unfinished, "{} is no checkpoint, unlike those of the other ranks, so the save is unfinished",
             (folder / parts[lost - sources.begin()].name));
    }
    return sources.size() == 1 ? sources.front() : side_by_side(sources, location);
}

} // namespace shardscope::ranks
