#pragma once

#include "core/view/tree/breakdown.hpp"
#include "core/view/tree/survey.hpp"

#include <array>

namespace shardscope {

/// A titled list of facts, as printable plain text.
struct DetailSection {
    std::string title;
    std::vector<std::pair<std::string, std::string>> facts;
    /// Comes before the facts. Its first row has the titles.
    std::vector<std::vector<std::string>> table;
};

/// A breakdown, cut to what a picture and a list can hold.
struct BreakdownView {
    std::vector<Portion> drawn;
    std::vector<Portion> listed;
};

/// In the order of Grouping.
using Breakdowns = std::array<BreakdownView, 3>;

/// Slower than the other details, so it is worked out apart.
Breakdowns breakdowns_of(const Outline& outline, NodeId folder);

/// What there is to say about a node, and then about its checkpoint. Long lists are cut, and say so.
std::vector<DetailSection> details_of(const Survey& survey, const Selection& selection, NodeId node,
                                      const Breakdowns& breakdowns = {});

} // namespace shardscope
