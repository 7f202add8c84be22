#include "core/run/engine/owed_checks.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/run/engine/team_steps.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <random>
#include <unordered_map>

namespace shardscope {

void OwedChecks::add(LeafRef leaf, const std::vector<std::size_t>& chunks)
{
    if (chunks.empty()) {
        return;
    }
    const std::scoped_lock lock(mutex_);
    std::vector<std::size_t> all;
    std::ranges::set_union(chunks_[leaf], chunks, std::back_inserter(all));
    chunks_[leaf] = std::move(all);
}

void OwedChecks::settle(TeamSteps& steps, int member, std::span<const Source* const> sources, Workers& workers) const
{
    const Json all = steps.brief([&] { return summary(sources); });
    steps.watched([&] { check_share(all.get<std::vector<std::vector<std::uint64_t>>>(), member, sources, workers); });
}

std::vector<std::uint64_t> OwedChecks::summary(std::span<const Source* const> sources) const
{
    std::vector<std::uint64_t> copies;
    std::random_device random;
    for (const Source* source : sources) {
        const Checkpoint& checkpoint = source->checkpoint();
        // A check of another's copy would say nothing of this one.
        const std::string place =
            checkpoint.computed || chunks_.empty() ? "" : identity_among_machines(checkpoint.location);
        copies.push_back(place.empty() ? std::uniform_int_distribution<std::uint64_t>()(random)
                                       : digest_of(bytes_of(place + checkpoint.fingerprint)));
    }
    std::vector<std::uint64_t> digests;
    for (const auto& [leaf, chunks] : chunks_) {
        std::vector<std::size_t> words = chunks;
        words.insert(words.end(), {leaf.source, leaf.leaf, copies[leaf.source]});
        digests.push_back(digest_of(std::as_bytes(std::span(words))));
    }
    return digests;
}

void OwedChecks::check_share(std::span<const std::vector<std::uint64_t>> summaries, std::size_t member,
                             std::span<const Source* const> sources, Workers& workers) const
{
    struct Group {
        std::size_t size = 0;
        /// Of this member.
        std::size_t position = 0;
    };
    std::unordered_map<std::uint64_t, Group> groups;
    for (std::size_t other = 0; other < summaries.size(); ++other) {
        for (const std::uint64_t digest : summaries[other]) {
            ++groups[digest].size;
            groups[digest].position += other < member ? 1 : 0;
        }
    }
    std::vector<std::pair<LeafRef, std::size_t>> own;
    auto digest = summaries[member].begin();
    for (const auto& [leaf, chunks] : chunks_) {
        const Group& group = groups.at(*digest++);
        for (std::size_t i = 0; i < chunks.size(); ++i) {
            if ((leaf.leaf + i) % group.size == group.position) {
                own.emplace_back(leaf, chunks[i]);
            }
        }
    }
    std::shared_ptr<const TensorReader> reader;
    auto next = own.begin();
    workers.run([&]() -> Workers::Task {
        if (next == own.end()) {
            return {};
        }
        if (next == own.begin() || std::prev(next)->first != next->first) {
            reader = std::make_shared<const TensorReader>(*sources[next->first.source], next->first.leaf);
        }
        return [reader, chunk = next++->second](WorkerMemory&) { reader->check_chunk(chunk); };
    });
}

} // namespace shardscope
