#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// Finds the few rules, among thousands, that are worth trying on a path.
class LiteralIndex {
public:
    LiteralIndex() = default;

    /// Rule i can match only a path that contains each of `required[i]`.
    explicit LiteralIndex(const std::vector<std::vector<std::string>>& required);

    /// Rising positions, among which are those of all the rules that match `path`.
    [[nodiscard]] std::vector<std::size_t> candidates(std::string_view path) const;

    /// The first of those that is at least `from`, or else SIZE_MAX.
    [[nodiscard]] std::size_t next_candidate(std::string_view path, std::size_t from) const;

private:
    /// Of a trie of each rule's rarest literal. The root comes first, and has the rules that require nothing.
    struct Node {
        std::string next_characters;
        std::vector<std::uint32_t> next_nodes;
        std::vector<std::uint32_t> rules;
    };

    /// Calls `visit` with the rules of each literal that occurs in `path`, as often as it does.
    template <typename Visit>
    void for_each_occurrence(std::string_view path, const Visit& visit) const;

    std::vector<Node> nodes_{1};
};

} // namespace shardscope
