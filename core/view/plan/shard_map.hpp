#pragma once

#include "core/plan/rank_view.hpp"

/// Who holds what of one tensor, before and after a plan. Nothing here trusts the plan.
namespace shardscope {

/// A box, and all the ranks that hold it.
struct MapCell {
    Box box;
    /// Rising, and never empty.
    std::vector<int> ranks;
};

/// Each non-empty box of `shards` once, in C order of the offsets.
std::vector<MapCell> cells_of(std::vector<Shard> shards);

/// Null if `ref` names no leaf, or one whose data cannot be read.
const Leaf* readable_leaf(const LeafRef& ref, std::span<const Checkpoint* const> sources);

/// Whether the piece reads a box of a readable leaf, and writes as many elements within `shape`.
bool is_sound(const Piece& piece, const Shape& shape, std::span<const Checkpoint* const> sources);

struct ShardMap {
    Shape shape;
    std::vector<MapCell> cells;
    /// "8 shards of [125, 128]", or why there are no cells.
    std::string caption;
};

struct TensorMaps {
    /// Position in Plan::entries.
    std::size_t entry = 0;
    /// "model/w  float32[6, 2]"
    std::string title;
    /// That of the source which the tensor comes from.
    Mesh saved_mesh;
    ShardMap saved;
    ShardMap wanted;
    /// All that fills the wanted tensor. What they leave out is a gap.
    std::vector<Transfer> transfers;

    /// The wanted cell to describe first. A later one shows more than the first, which starts where a saved one does.
    [[nodiscard]] std::size_t usual_cell() const { return (wanted.cells.size() + 2) / 4; }
};

TensorMaps tensor_maps(const Plan& plan, std::size_t entry, std::span<const Checkpoint* const> sources);

struct ShardReading {
    /// The boxes of TensorMaps::saved that it reads.
    std::vector<Box> saved_boxes;
    /// "New rank 1 holds [2:4] (8 B) and reads it from saved ranks 0–1: [2:3] from 0, [3:4] from 1."
    std::string sentence;
};

/// What one cell of TensorMaps::wanted is filled from.
ShardReading reading_of(const Plan& plan, const TensorMaps& maps, std::size_t cell,
                        std::span<const Checkpoint* const> sources);

/// "3", "0–2, 5" or "0, 4, 8 and 61 more". `ranks` are rising.
std::string describe_ranks(std::span<const int> ranks, std::size_t most_runs = 4);

} // namespace shardscope
