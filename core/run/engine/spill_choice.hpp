#pragma once

#include "core/plan/plan.hpp"
#include "core/run/engine/spilled_tensor.hpp"

/// When a saved tensor is better copied once than read where it lies.
namespace shardscope {

/// What one walk reads of one saved tensor.
struct Reading {
    const TensorReader& reader;
    /// Not empty, and each overlaps the region.
    std::vector<const Piece*> pieces;
    /// Of the target: all that is read, and how much at a time.
    Box region;
    Shape slab;
    /// How many walks, this one included, each take a part of the tensor.
    std::size_t walks = 1;
};

/// Whether reading it in the target's order would cost more than half as much again as reading it in its own.
bool is_wasteful(const Reading& reading);

SpillLayout spill_layout(const Reading& reading, std::size_t band_bytes);

} // namespace shardscope
