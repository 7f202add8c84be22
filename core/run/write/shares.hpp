#pragma once

#include "core/model/box.hpp"

#include <span>

namespace shardscope {

/// For each file, the member that writes it. Each gets a run of files, since neighbours share source bytes, and no
/// run passes an even share by more than the largest file. With no more files than members, member i gets file i.
std::vector<int> divide_by_bytes(std::span<const std::uint64_t> file_bytes, int members);

/// A box that is read in one pass.
struct Region {
    Box box;
    /// The positions of the boxes that are filled from it, rising.
    std::vector<std::size_t> parts;
};

/// The `chosen` of `boxes`, without the empty ones, joined wherever two share a whole face.
std::vector<Region> join_boxes(std::span<const Box> boxes, std::span<const std::size_t> chosen);

} // namespace shardscope
