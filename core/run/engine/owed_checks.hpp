#pragma once

#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/workers.hpp"

#include <map>

namespace shardscope {

class TeamSteps;

/// The chunks of which one of several processes has read a part, unchecked. If each checked those alone, every process
/// would read all of them. So they tell each other what they owe, and those that owe the same divide it.
class OwedChecks {
public:
    /// Safe from any thread.
    void add(LeafRef leaf, const std::vector<std::size_t>& chunks);

    /// Checks this member's share. All members must call it, once their walks are over, and all throw what one finds.
    void settle(TeamSteps& steps, int member, std::span<const Source* const> sources, Workers& workers) const;

private:
    /// A digest for each leaf: of it, its chunks, and the copy of the checkpoint that they lie in.
    [[nodiscard]] std::vector<std::uint64_t> summary(std::span<const Source* const> sources) const;
    void check_share(std::span<const std::vector<std::uint64_t>> summaries, std::size_t member,
                     std::span<const Source* const> sources, Workers& workers) const;

    std::mutex mutex_;
    std::map<LeafRef, std::vector<std::size_t>> chunks_;
};

} // namespace shardscope
