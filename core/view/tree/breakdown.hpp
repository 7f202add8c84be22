#pragma once

#include "core/view/tree/outline.hpp"

namespace shardscope {

enum class Grouping : std::uint8_t { ByChild, ByDType, ByRank };

/// One part of a folder's bytes.
struct Portion {
    /// Printable.
    std::string name;
    std::uint64_t size_bytes = 0;
    std::uint64_t elements = 0;
    /// As OutlineNode::parameters.
    std::uint64_t parameters = 0;
    /// Set if the part is a row of the tree.
    std::optional<NodeId> node;
};

/// Where the bytes below a node are, largest part first. Parts with no bytes are left out. By rank, a replica counts on
/// each rank that holds it, and a leaf whose metadata is damaged on none.
std::vector<Portion> breakdown(const Outline& outline, NodeId folder, Grouping grouping);

/// At most `most` parts, of which the last then stands for all the rest.
std::vector<Portion> largest_portions(std::span<const Portion> portions, std::size_t most);

/// "2.3 MiB (18.0%) · 1.2 M parameters", where `among` makes the whole.
std::string describe(const Portion& portion, std::span<const Portion> among);

struct Tile {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;
};

/// Fills a rectangle with one tile for each part, its area in proportion to its bytes and its shape near a square.
std::vector<Tile> treemap(std::span<const Portion> portions, double width, double height);

} // namespace shardscope
