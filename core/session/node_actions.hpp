#pragma once

#include "core/session/session.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// An entry of a node's menu.
struct NodeAction {
    enum class Kind : std::uint8_t { Untick, Tick, Cast, Rename, Root, CutRows, CutColumns, Replicate };

    Kind kind = Kind::Untick;
    /// The submenus that lead to it, outermost first. All texts are printable and plain.
    std::vector<std::string> menus;
    std::string label;
    /// Whether it acts on the same node of every layer too.
    bool in_every_repeat = false;
    /// The dtype, the mesh axis, or for Rename the present name, in place of which the person types one.
    std::string value;
    /// The mesh that a cut brings along where there is none.
    std::string mesh;
};

/// What can be done to `nodes`, which are all that one row stands for, rising.
std::vector<NodeAction> node_actions(const Snapshot& state, const std::vector<NodeId>& nodes);

/// The choices after one of those. Only Rename uses `new_name`. Throws Usage.
Choices after_action(const Snapshot& state, const std::vector<NodeId>& nodes, const NodeAction& action,
                     std::string_view new_name = {});

} // namespace shardscope
