#pragma once

#include "core/view/tree/outline.hpp"

#include <functional>
#include <span>

namespace shardscope {

/// The nodes of an outline that a filter leaves on show, as rows under their parents.
class OutlineRows {
public:
    /// A leaf is shown if each word of `filter` is its dtype, a kind of dtype such as `float`, or a part of its path,
    /// in any case. In a word, `*` stands for any run of characters, and a final `$` for the end. `among`, unless
    /// empty, says for each node whether it may be shown at all.
    explicit OutlineRows(const Outline& outline, std::string_view filter = {}, const std::vector<bool>& among = {});

    [[nodiscard]] bool is_filtered() const { return filtered_; }
    [[nodiscard]] std::size_t shown_leaves() const { return shown_leaves_; }
    [[nodiscard]] bool shows(NodeId node) const { return shown_[node]; }
    [[nodiscard]] std::span<const NodeId> children(NodeId node) const { return children_[node]; }
    /// Position of a shown node among its parent's children.
    [[nodiscard]] std::size_t row(NodeId node) const { return rows_[node]; }

    /// Orders the children of each node. Those that tie keep their order.
    void sort(const std::function<bool(NodeId, NodeId)>& before);

    /// Takes away the rows that `is_hidden` names, which must include all below them.
    void hide(const std::function<bool(NodeId)>& is_hidden);

    /// Those that a view opens by itself, parents first: about a screenful, or most of what a filter finds.
    [[nodiscard]] std::vector<NodeId> folders_open_at_first(const Outline& outline) const;

private:
    bool filtered_ = false;
    std::size_t shown_leaves_ = 0;
    std::vector<bool> shown_;
    std::vector<std::vector<NodeId>> children_;
    std::vector<std::size_t> rows_;
};

/// ASCII letters only, which is all that filters and presets need.
std::string lower_case(std::string_view text);

} // namespace shardscope
