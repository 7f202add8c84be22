#include "core/plan/resolve/per_rank.hpp"

#include "core/model/pattern.hpp"
#include "core/model/same_value.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/messages.hpp"

#include <algorithm>
#include <set>

namespace shardscope {
namespace {

/// The copies of one path, by rising rank.
class PerRankState {
public:
    PerRankState(std::vector<Draft> copies, int saved_ranks, int new_ranks)
        : copies_(std::move(copies)), path_(copies_.front().saved->path), saved_ranks_(saved_ranks),
          new_ranks_(new_ranks)
    {
        std::ranges::sort(copies_, {}, [](const Draft& copy) { return copy.leaf.rank; });
    }

    /// `member` is the key of the step's member that it lies in, or empty. `asked` has those that a problem names
    /// already.
    std::vector<Draft> resolve(const PerRankRule& rule, const std::string& member, std::set<std::string>& asked) &&
    {
        using enum PerRankRule::Policy;
        const bool is_marked =
            std::ranges::all_of(copies_, [](const Draft& copy) { return copy.verdict == Verdict::Placeholder; });
        if (is_marked || rule.policy == Placeholder) {
            std::ranges::for_each(copies_, &Draft::make_placeholder);
            keep(std::nullopt);
        } else if (rule.from_rank && find(*rule.from_rank) == nullptr) {
            refuse(say("{} is per-rank state that rank {} does not have; name another rank in {}", leaf_name(path_),
                       *rule.from_rank, option_name("per-rank")));
        } else if (rule.policy == Keep) {
            keep(rule.from_rank);
        } else if (rule.policy == Copy) {
            share(*find(*rule.from_rank), fmt::format("every rank gets rank {}'s", *rule.from_rank));
        } else if (rule.policy == Replicated) {
            replicate();
        } else if (saved_ranks_ != new_ranks_ && !member.empty()) {
            refuse(say(
                "{} has per-rank state, and the world changes from {} to {} ranks; choose with {}, which gives new "
                "ranks a copy of rank 0's (or =keep, =copy:0, =placeholder, =replicated)",
                leaf_name(member), saved_ranks_, new_ranks_, remedy("per-rank", Pattern::literal(member) + "=keep:0")));
            if (!asked.insert(member).second) {
                copies_.front().problem.reset();
            }
        } else if (saved_ranks_ != new_ranks_) {
            refuse(say("{} is per-rank state, and the world changes from {} to {} ranks; choose with {} "
                       "(or =copy:0, =placeholder, =replicated)",
                       leaf_name(path_), saved_ranks_, new_ranks_,
                       remedy("per-rank", Pattern::literal(path_) + "=keep")));
        }
        return std::move(copies_);
    }

private:
    Draft* find(int rank)
    {
        const auto found = std::ranges::find(copies_, rank, [](const Draft& copy) { return copy.leaf.rank; });
        return found == copies_.end() ? nullptr : &*found;
    }

    /// Makes every copy a conflict, with one problem for the path rather than one for each rank.
    void refuse(const Message& message)
    {
        for (Draft& copy : copies_) {
            copy.verdict = Verdict::Conflict;
        }
        copies_.front().problem = problem_of(Problem::Kind::Conflict, copies_.front().leaf.path, message);
    }

    void keep(std::optional<int> donor)
    {
        Draft newcomer = donor ? *find(*donor) : copies_.front();
        newcomer.leaf.layout = replicated_layout();
        newcomer.reason =
            donor ? fmt::format("a new rank, copied from rank {}", *donor) : "a new rank, which saved nothing";
        if (!donor) {
            newcomer.make_placeholder();
            newcomer.origin.reset();
        }
        for (Draft& copy : copies_) {
            if (*copy.leaf.rank >= new_ranks_) {
                copy.leave_unused(fmt::format("rank {} is not in the new world", *copy.leaf.rank));
            }
        }
        for (int rank = saved_ranks_; rank < new_ranks_; ++rank) {
            copies_.emplace_back(newcomer).leaf.rank = rank;
        }
    }

    void share(Draft& chosen, const std::string& reason)
    {
        for (Draft& copy : copies_) {
            if (&copy != &chosen) {
                copy.leave_unused(reason);
            }
        }
        chosen.leaf.rank.reset();
        chosen.leaf.layout = replicated_layout();
        chosen.reason = reason;
    }

    void replicate()
    {
        Draft& first = copies_.front();
        const auto problem = std::ranges::find_if(copies_, [](const Draft& copy) { return copy.problem.has_value(); });
        if (problem != copies_.end()) {
            return; // A damaged copy cannot be compared.
        }
        for (const Draft& copy : std::span(copies_).subspan(1)) {
            if (copy.leaf.kind != first.leaf.kind || copy.leaf.type != first.leaf.type ||
                !same_value(copy.leaf.value, first.leaf.value)) {
                refuse(say("{} differs between ranks {} and {}, so it is not replicated; use {} with keep or copy:RANK",
                           leaf_name(path_), *first.leaf.rank, *copy.leaf.rank, option_name("per-rank")));
                return;
            }
            if (first.leaf.has_data()) {
                first.equal_copies.push_back(*copy.origin);
            }
        }
        share(first, first.leaf.has_data() ? "replicated, if the job finds the copies equal"
                                           : "replicated: the copies are equal");
    }

    std::vector<Draft> copies_;
    std::string path_;
    int saved_ranks_;
    int new_ranks_;
};

} // namespace

std::vector<Draft> apply_per_rank_rules(std::vector<Draft> drafts, const Checkpoint& source,
                                        const std::vector<PerRankRule>& rules, int new_ranks)
{
    std::map<std::string, std::vector<std::size_t>> by_path;
    for (std::size_t i = 0; i < drafts.size(); ++i) {
        if (drafts[i].leaf.rank && drafts[i].verdict != Verdict::Unused) {
            by_path[drafts[i].leaf.path].push_back(i);
        }
    }
    if (by_path.empty() && rules.empty()) {
        return drafts;
    }
    PatternList patterns(patterns_of(rules));
    std::vector<Draft> resolved;
    resolved.reserve(drafts.size());
    std::vector<bool> is_moved(drafts.size());
    std::set<std::string> asked;
    for (std::size_t i = 0; i < drafts.size(); ++i) {
        if (is_moved[i]) {
            continue;
        }
        const auto rule = drafts[i].last_match(patterns);
        const auto group = drafts[i].verdict == Verdict::Unused || !drafts[i].leaf.rank
                               ? by_path.end()
                               : by_path.find(drafts[i].leaf.path);
        if (group == by_path.end()) {
            resolved.push_back(std::move(drafts[i]));
        } else {
            const auto part = source.step ? source.step->member_with(drafts[i].saved->path) : std::nullopt;
            std::vector<Draft> copies;
            for (const std::size_t member : group->second) {
                copies.push_back(std::move(drafts[member]));
                is_moved[member] = true;
            }
            std::ranges::move(
                PerRankState(std::move(copies), source.mesh.ranks(), new_ranks)
                    .resolve(rule ? rules[*rule] : PerRankRule{}, part ? source.step->members[*part].key : "", asked),
                std::back_inserter(resolved));
        }
    }
    patterns.require_all_matched(source);
    return resolved;
}

} // namespace shardscope
