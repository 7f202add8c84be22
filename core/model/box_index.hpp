#pragma once

#include "core/model/box.hpp"

#include <span>

namespace shardscope {

/// Finds the boxes that overlap a region without looking at them all (a bounding-volume tree).
class BoxIndex {
public:
    /// All boxes have the same number of dimensions. Empty ones are never found.
    explicit BoxIndex(std::vector<Box> boxes);

    [[nodiscard]] const std::vector<Box>& boxes() const { return boxes_; }

    /// Positions in boxes(), rising.
    [[nodiscard]] std::vector<std::size_t> overlapping(const Box& region) const;

private:
    struct Node {
        Box bounds;
        std::size_t begin = 0;
        std::size_t end = 0;
        std::size_t right = 0; ///< 0 for a leaf; the left child is the next node.
    };

    void build(std::size_t begin, std::size_t end);

    std::vector<Box> boxes_;
    std::vector<std::size_t> order_;
    std::vector<Node> nodes_;
};

/// Why `boxes` do not cover a tensor of `shape` exactly once, or nothing if they do. Safe on untrusted boxes.
std::optional<std::string> coverage_fault(const Shape& shape, std::span<const Box> boxes);

} // namespace shardscope
