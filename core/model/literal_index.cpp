#include "core/model/literal_index.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope {

LiteralIndex::LiteralIndex(const std::vector<std::vector<std::string>>& required)
{
    std::unordered_map<std::string_view, std::size_t> uses;
    for (const std::vector<std::string>& literals : required) {
        for (const std::string& literal : literals) {
            ++uses[literal];
        }
    }
    const auto is_better = [&](std::string_view a, std::string_view b) {
        return b.empty() || std::pair(uses[a], b.size()) < std::pair(uses[b], a.size());
    };
    for (std::uint32_t rule = 0; rule < required.size(); ++rule) {
        std::string_view rarest;
        for (const std::string& literal : required[rule]) {
            if (!literal.empty() && is_better(literal, rarest)) {
                rarest = literal;
            }
        }
        std::size_t node = 0;
        for (const char c : rarest) {
            std::size_t edge = nodes_[node].next_characters.find(c);
            if (edge == std::string::npos) {
                edge = nodes_[node].next_characters.size();
                nodes_[node].next_characters += c;
                nodes_[node].next_nodes.push_back(static_cast<std::uint32_t>(nodes_.size()));
                nodes_.emplace_back();
            }
            node = nodes_[node].next_nodes[edge];
        }
        nodes_[node].rules.push_back(rule);
    }
}

template <typename Visit>
void LiteralIndex::for_each_occurrence(std::string_view path, const Visit& visit) const
{
    for (std::size_t start = 0; nodes_.size() > 1 && start < path.size(); ++start) {
        const Node* node = &nodes_.front();
        for (const char c : path.substr(start)) {
            const auto edge = std::ranges::find(node->next_characters, c);
            if (edge == node->next_characters.end()) {
                break;
            }
            node = &nodes_[node->next_nodes[edge - node->next_characters.begin()]];
            if (!node->rules.empty()) {
                visit(node->rules);
            }
        }
    }
    visit(nodes_.front().rules);
}

std::vector<std::size_t> LiteralIndex::candidates(std::string_view path) const
{
    std::vector<std::size_t> found;
    for_each_occurrence(path, [&](const auto& rules) { found.insert(found.end(), rules.begin(), rules.end()); });
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
}

std::size_t LiteralIndex::next_candidate(std::string_view path, std::size_t from) const
{
    std::size_t next = SIZE_MAX;
    for_each_occurrence(path, [&](const auto& rules) {
        if (const auto rule = std::ranges::lower_bound(rules, from); rule != rules.end()) {
            next = std::min<std::size_t>(next, *rule);
        }
    });
    return next;
}

} // namespace shardscope
