#pragma once

#include "core/formats/source.hpp"

#include <optional>
#include <string>
#include <vector>

namespace shardscope {

/// A checkpoint to look at, in which quantised weights have their real values and their scales are gone.
struct RealValues {
    /// The checkpoint itself if it has no such weight. A weight may have another path here than as saved: that of an
    /// unquantised model. One that cannot be dequantised is as it was saved.
    SourcePtr source;
    /// For each saved leaf, its position in `source`. Absent for a scale and the like.
    std::vector<std::optional<std::size_t>> positions;
    /// For each leaf of `source`, "dequantised from Q4_K" or the like. Empty for one that is as it was saved.
    std::vector<std::string> changes;
    /// That real values are shown, and why some are not. Empty if nothing is quantised.
    std::vector<Notice> notices;
};

/// `block` is as Computing::saved_block. Reads no tensor's values.
RealValues real_values_of(const SourcePtr& saved, DType dtype = DType::Float32, const Shape& block = {});

} // namespace shardscope
