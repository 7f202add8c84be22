#include "core/inspect/alignment.hpp"

#include "core/model/dotted_path.hpp"
#include "core/model/pattern.hpp"

#include <set>

namespace shardscope {
namespace {

using Name = std::pair<std::string, std::optional<int>>;

/// For each name, the one leaf that has it, or nothing if several do.
std::map<Name, std::optional<std::size_t>>
unpaired_by_name(const Checkpoint& checkpoint, const std::vector<std::optional<std::size_t>>& partners, bool flattened)
{
    std::map<Name, std::optional<std::size_t>> named;
    for (std::size_t i = 0; i < partners.size(); ++i) {
        if (const Leaf& leaf = checkpoint.leaves[i]; !partners[i]) {
            const auto [entry, is_new] =
                named.emplace(Name{flattened ? dotted_path(leaf.path) : leaf.path, leaf.rank}, i);
            if (!is_new) {
                entry->second.reset();
            }
        }
    }
    return named;
}

/// A format with no Placeholder leaves them out, which may empty their container, or keeps None in their place.
class Placeholders {
public:
    explicit Placeholders(const Checkpoint& checkpoint)
    {
        for (const Leaf& leaf : checkpoint.leaves) {
            if (leaf.kind == LeafKind::Placeholder) {
                paths_.insert(leaf.path + "/");
            }
        }
    }

    /// Whether `leaf`, of the other checkpoint, is a Placeholder or all that is left of these.
    [[nodiscard]] bool leave_absent(const Leaf& leaf, bool is_paired) const
    {
        if (leaf.kind != LeafKind::Value) {
            return leaf.kind == LeafKind::Placeholder;
        }
        const std::string start = leaf.path + "/";
        const auto next = paths_.lower_bound(start);
        return next != paths_.end() &&
               (is_paired ? *next == start && std::holds_alternative<std::monostate>(leaf.value)
                          : next->starts_with(start) && std::holds_alternative<EmptyContainer>(leaf.value));
    }

private:
    std::set<std::string> paths_;
};

} // namespace

std::vector<LeafPair> align_leaves(const Checkpoint& a, const Checkpoint& b, const std::vector<std::string>& patterns)
{
    std::vector<std::optional<std::size_t>> in_b(a.leaves.size());
    std::vector<std::optional<std::size_t>> in_a(b.leaves.size());
    for (const bool flattened : {false, true}) {
        const auto theirs = unpaired_by_name(b, in_a, flattened);
        for (const auto& [name, ours] : unpaired_by_name(a, in_b, flattened)) {
            if (const auto found = theirs.find(name); ours && found != theirs.end() && found->second) {
                in_b[*ours] = found->second;
                in_a[*found->second] = ours;
            }
        }
    }

    const Placeholders of_a(a);
    const Placeholders of_b(b);
    PatternList wanted(patterns);
    std::vector<LeafPair> pairs;
    const auto add = [&](std::optional<std::size_t> i, std::optional<std::size_t> j) {
        const Leaf* const ours = i ? &a.leaves[*i] : nullptr;
        const Leaf* const theirs = j ? &b.leaves[*j] : nullptr;
        bool is_wanted = patterns.empty();
        for (const Leaf* leaf : {ours, theirs}) {
            is_wanted = (leaf != nullptr && wanted.last_match(leaf->path)) || is_wanted;
        }
        const LeafPair pair{i && !of_b.leave_absent(*ours, j.has_value()) ? i : std::nullopt,
                            j && !of_a.leave_absent(*theirs, i.has_value()) ? j : std::nullopt};
        if (is_wanted && (pair.first || pair.second)) {
            pairs.push_back(pair);
        }
    };
    for (std::size_t i = 0; i < in_b.size(); ++i) {
        add(i, in_b[i]);
    }
    for (std::size_t j = 0; j < in_a.size(); ++j) {
        if (!in_a[j]) {
            add(std::nullopt, j);
        }
    }
    wanted.require_all_matched(a);
    return pairs;
}

} // namespace shardscope
