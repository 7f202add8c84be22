#pragma once

#include "core/cli/arguments/slice.hpp"
#include "core/cli/output/output.hpp"
#include "core/formats/source.hpp"

namespace shardscope::cli {

/// Prints a slice of a leaf as NumPy would: nested, aligned and, past 1,000 elements, only the ends of each
/// dimension, which are then all that is read. Returns whether anything was left out.
bool print_tensor(Output& out, const Source& source, std::size_t leaf, const Slice& slice);

} // namespace shardscope::cli
