#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// A quantised weight and what belongs to it, by their positions in one source.
struct Quantised {
    std::string_view scheme;
    std::size_t weight = 0;
    std::vector<std::size_t> scales;
    /// The path of the Python object that they are fields of.
    std::optional<std::string> object;
};

/// By names and dtypes. A weight comes once for each scheme that it fits, and first as a field of a tensor subclass.
std::vector<Quantised> find_quantised(const Checkpoint& source);

/// Makes a conflict of whatever parts quantised weights from their scales: a cast of either, a scale that is left out,
/// or a format that cannot rebuild the Python object that holds both. `sources` exclude a wanted tree. If the recipe
/// `dequantises`, so is any quantised weight of a fallback.
void guard_quantised_weights(Resolution& resolution, std::span<const Checkpoint* const> sources, bool dequantises);

} // namespace shardscope
