#pragma once

#include "core/inspect/selection.hpp"

namespace shardscope {

/// A titled list of facts, as printable plain text.
struct DetailSection {
    std::string title;
    std::vector<std::pair<std::string, std::string>> facts;
};

/// What there is to say about a node, and then about its checkpoint. Long lists are cut, and say so.
std::vector<DetailSection> details_of(const Outline& outline, const Selection& selection, NodeId node);

} // namespace shardscope
