#pragma once

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/storage/spill_space.hpp"

namespace shardscope {

struct SpillLayout {
    /// All that will be read.
    Box bounds;
    /// The dimensions in the order in which readers will go through them, the slowest first.
    std::vector<std::size_t> order;
    std::size_t band_bytes = 0;
};

/// `base`, for readers to whom its own order is costly. It is read once, in that order, in bands. Each band is kept in
/// `space` when it is first needed, turned to the readers' order, so that their slabs take one long run of each.
/// Finishing `base` covers what this reads.
std::shared_ptr<const TensorReader> spilled(const std::shared_ptr<const TensorReader>& base, const SpillLayout& layout,
                                            const SpillSpace& space);

} // namespace shardscope
