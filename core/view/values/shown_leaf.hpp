#pragma once

#include "core/run/real_values.hpp"
#include "core/view/wording.hpp"

#include <cstddef>
#include <string>

namespace shardscope {

/// What a Values tab shows for one saved leaf.
struct ShownLeaf {
    SourcePtr source;
    std::size_t position = 0;
    /// Whether it has both real values and stored codes to choose from.
    bool has_codes = false;
    /// For a quantised weight, one printable line on which of them these are.
    std::string caption;

    [[nodiscard]] const Leaf& leaf() const { return source->checkpoint().leaves[position]; }
};

/// A quantised weight has its real values, unless `stored`. The codes of an opaque one are its bytes.
ShownLeaf shown_leaf(const RealValues& real, std::size_t saved, bool stored, Face face);

} // namespace shardscope
