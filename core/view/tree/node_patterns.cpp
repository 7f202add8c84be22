#include "core/view/tree/node_patterns.hpp"

#include "core/model/pattern.hpp"
#include "core/view/tree/repeats.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace shardscope {
namespace {

/// Which of a path's numbers may differ within one pattern, as bits from the left. The widest come first.
constexpr std::array<unsigned, 5> number_masks{~0U, 0b11U, 0b1U, 0b10U, 0b100U};

/// Proving a pattern takes a look at every leaf. Past this many looks, nodes are named one by one.
constexpr std::size_t most_leaf_looks = 2'000'000;

class NodeSpeller {
public:
    explicit NodeSpeller(const Outline& outline) : outline_(outline) {}

    std::vector<std::string> spell(const std::vector<NodeId>& nodes)
    {
        std::map<NodeId, std::string> spelt;
        std::vector<NodeId> left = nodes;
        for (const unsigned mask : number_masks) {
            if (left.size() < Repeats::least_members || looks_ > most_leaf_looks) {
                break;
            }
            std::map<std::string, std::vector<NodeId>> alike;
            for (const NodeId node : std::exchange(left, {})) {
                alike[starred(node, mask)].push_back(node);
            }
            for (const auto& [outline_of_path, members] : alike) {
                if (std::string pattern = one_pattern(members); !pattern.empty()) {
                    spelt.emplace(std::ranges::min(members), std::move(pattern));
                } else {
                    left.insert(left.end(), members.begin(), members.end());
                }
            }
        }
        for (const NodeId node : left) {
            spelt.emplace(node, starred(node, 0));
        }
        std::vector<std::string> patterns;
        patterns.reserve(spelt.size());
        for (auto& [node, pattern] : spelt) {
            patterns.push_back(std::move(pattern));
        }
        return patterns;
    }

private:
    [[nodiscard]] std::string starred(NodeId node, unsigned mask) const
    {
        std::string text = node == root_node ? "*" : "";
        bool is_number = false;
        for (const std::string_view part : parted_at_numbers(outline_[node].path)) {
            text += is_number && (mask & 1U) != 0 ? "*" : Pattern::literal(part);
            mask >>= is_number ? 1U : 0U;
            is_number = !is_number;
        }
        return outline_[node].needs_whole_match ? text + '$' : text;
    }

    /// Empty if they are few, or if the stars would take in other leaves too.
    std::string one_pattern(const std::vector<NodeId>& members)
    {
        if (members.size() < Repeats::least_members || looks_ > most_leaf_looks) {
            return {};
        }
        const std::vector<std::string_view> first = parted_at_numbers(outline_[members.front()].path);
        unsigned differing = 0;
        std::size_t leaves = 0;
        for (const NodeId member : members) {
            const std::vector<std::string_view> parts = parted_at_numbers(outline_[member].path);
            for (std::size_t part = 1; part < std::min<std::size_t>(parts.size(), 64); part += 2) {
                differing |= parts[part] != first[part] ? 1U << (part / 2) : 0U;
            }
            leaves += outline_[member].leaves;
        }
        const std::string text = starred(members.front(), differing);
        const Pattern pattern(text);
        const std::vector<Leaf>& all = outline_.checkpoint().leaves;
        looks_ += all.size();
        // It matches every leaf of the members, so an equal count proves that it matches no other.
        const auto matched = std::ranges::count_if(all, [&](const Leaf& leaf) { return pattern.matches(leaf.path); });
        return std::cmp_equal(matched, leaves) ? text : "";
    }

    const Outline& outline_;
    std::size_t looks_ = 0;
};

} // namespace

std::vector<std::string_view> parted_at_numbers(std::string_view path)
{
    const auto is_digit = [&](std::size_t at) { return at < path.size() && path[at] >= '0' && path[at] <= '9'; };
    std::vector<std::string_view> parts;
    std::size_t start = 0;
    for (std::size_t at = 0; at < path.size();) {
        if (!is_digit(at)) {
            at += path[at] == '%' ? 3 : 1;
            continue;
        }
        parts.push_back(path.substr(start, at - start));
        start = at;
        while (is_digit(at)) {
            ++at;
        }
        parts.push_back(path.substr(start, at - start));
        start = at;
    }
    parts.push_back(path.substr(start));
    return parts;
}

std::vector<std::vector<std::string>> patterns_for(const Outline& outline, std::span<const std::vector<NodeId>> sets)
{
    NodeSpeller speller(outline);
    std::vector<std::vector<std::string>> patterns;
    patterns.reserve(sets.size());
    for (const std::vector<NodeId>& nodes : sets) {
        patterns.push_back(speller.spell(nodes));
    }
    return patterns;
}

std::vector<std::string> patterns_for(const Outline& outline, const std::vector<NodeId>& nodes)
{
    return NodeSpeller(outline).spell(nodes);
}

} // namespace shardscope
