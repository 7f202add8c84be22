#pragma once

#include "core/model/box_index.hpp"
#include "core/model/checkpoint.hpp"
#include "core/storage/location.hpp"

namespace shardscope::torch {

/// The one tensor that each rank's file holds of a leaf: its boxes joined, in the order that they have in the whole.
struct RankParts {
    struct Place {
        int rank = 0;
        /// Of the box within the rank's tensor.
        Shape offset;
    };

    /// Every rank's boxes that have elements, replicas included.
    BoxIndex index;
    /// For each of index.boxes().
    std::vector<Place> places;
    /// Of the ranks that hold the leaf.
    std::map<int, Shape> shapes;
};

/// By leaf; null for one without data. Throws Conflict if the boxes of a rank do not join into one tensor.
std::vector<std::shared_ptr<const RankParts>> rank_parts(const Checkpoint& target);

inline constexpr const char* first_rank_file_name = "consolidated.00.pth";

/// `path` itself if there is one rank, and else "consolidated.00.pth" and so on inside it.
Location rank_file_path(const Location& path, int rank, const Mesh& mesh);

} // namespace shardscope::torch
