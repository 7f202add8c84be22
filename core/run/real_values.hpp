#pragma once

#include "core/formats/source.hpp"

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardscope {

/// A checkpoint to look at, in which quantised weights have their real values and their scales are gone.
struct RealValues {
    SourcePtr saved;
    /// `saved` itself if it has no such weight. A weight may have another path here than as saved: that of an
    /// unquantised model. One that cannot be dequantised is as it was saved.
    SourcePtr source;
    /// For each saved leaf, its position in `source`. Empty if that is `saved`.
    std::vector<std::optional<std::size_t>> positions;
    /// "dequantised from Q4_K" or the like, by saved position.
    std::map<std::size_t, std::string> changes;
    /// Why a weight cannot be dequantised, by saved position.
    std::map<std::size_t, Message> conflicts;
    /// That real values are shown, and why some are not. Empty if nothing is quantised.
    std::vector<Notice> notices;

    /// Where a saved leaf is in `source`. Absent for a scale and the like.
    [[nodiscard]] std::optional<std::size_t> position_of(std::size_t leaf) const
    {
        return positions.empty() ? std::optional(leaf) : positions.at(leaf);
    }
};

/// `block` is as Computing::saved_block. Reads no tensor's values, and copies nothing of a plain checkpoint.
RealValues real_values_of(const SourcePtr& saved, DType dtype = DType::Float32, const Shape& block = {});

/// The rising positions of the weights whose schemes real_values_of knows.
std::vector<std::size_t> dequantisable_weights(const Checkpoint& checkpoint);

/// "Shown as stored: 3 quantised weights; for the real values, use …", where `treatment` is "Shown".
Notice stored_codes_note(std::string_view treatment, const Message& weights);

} // namespace shardscope
