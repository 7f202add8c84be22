#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/workers.hpp"

#include <map>

namespace shardscope {

/// The chunks of which one of several processes has read a part, unchecked. If each checked those alone, every process
/// would read all of them. So they tell each other what they owe, and those that owe the same divide it.
class OwedChecks {
public:
    /// Safe from any thread.
    void add(LeafRef leaf, const std::vector<std::size_t>& chunks);

    /// A digest for each leaf, of it and its chunks.
    [[nodiscard]] std::vector<std::uint64_t> summary() const;

    /// Checks the share of `member`, given the summaries of all. Every member must, and must hear of another's failure.
    void settle(std::span<const std::vector<std::uint64_t>> summaries, std::size_t member,
                std::span<const Source* const> sources, Workers& workers) const;

private:
    std::mutex mutex_;
    std::map<LeafRef, std::vector<std::size_t>> chunks_;
};

} // namespace shardscope
