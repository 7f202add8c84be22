#pragma once

#include "core/view/tree/outline.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// A name around its first number: "layers_12.mlp" is "layers_", 12 and ".mlp". The parts point into the name.
struct NumberedKey {
    std::string_view before;
    std::int64_t number = 0;
    std::string_view after;

    static std::optional<NumberedKey> of(std::string_view name);
};

/// "0–6, 8–31", or "1, 3, …, 31", of rising numbers.
std::string describe_numbers(std::span<const std::int64_t> numbers);

/// Siblings whose names differ only in their number, and whose subtrees are alike: the layers of a model, or a layer's
/// experts. One that differs from all the others is in no group.
class Repeats {
public:
    struct Group {
        /// In the outline's order. Their subtrees have as many nodes, in the same order.
        std::vector<NodeId> members;
        /// "layers_0–6, 8–31"
        std::string name;
    };

    /// Fewer alike siblings are shown one by one.
    static constexpr std::size_t least_members = 3;

    /// Leaves are alike in name, kind, type, value, layout, damage and ties, and in `trait` if that is given.
    explicit Repeats(const Outline& outline, const std::function<std::uint64_t(NodeId leaf)>& trait = {});

    /// That of which `node` is a member, or null.
    [[nodiscard]] const Group* group_of(NodeId node) const;

private:
    std::vector<Group> groups_;
    /// For each node, one more than the position of its group, or 0.
    std::vector<std::size_t> memberships_;
};

} // namespace shardscope
