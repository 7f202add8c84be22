#pragma once

#include "core/view/tree/selection.hpp"

#include <optional>
#include <string>
#include <vector>

/// What a plan does with the saved leaves, seen from the tree.
namespace shardscope {

class Survey;
struct PlanPreview;

/// The leaves that are ticked, but that a plan leaves out or makes Placeholders.
class RuleSkips {
public:
    /// None.
    RuleSkips() = default;
    /// `preview` is the plan for `selection`. `outline` must outlive this.
    RuleSkips(const Outline& outline, const Selection& selection, const PlanPreview& preview);

    /// Of the leaves at or below `node`.
    [[nodiscard]] std::size_t count(NodeId node) const;
    [[nodiscard]] bool covers(NodeId node) const;
    /// "Skipped", "3 skipped", or nothing.
    [[nodiscard]] std::string status(NodeId node) const;

    bool operator==(const RuleSkips&) const = default;

private:
    const Outline* outline_ = nullptr;
    /// For each node, and for the end, those among the nodes before it. Empty if there are none.
    std::vector<std::size_t> before_;
};

/// `preview` with a problem for each leaf that it reads and that `survey` has found damaged. Nothing if there is none.
std::optional<PlanPreview> with_found_damage(const PlanPreview& preview, const Survey& survey);

} // namespace shardscope
