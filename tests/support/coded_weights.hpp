#pragma once

#include "core/formats/source.hpp"

#include <filesystem>

/// Quantised weights whose real values can be worked out in the head.
namespace shardscope::test {

/// `layer.weight`, whose FP8 codes [[1, 2], [-1, 4]] and row scales 0.5 and 3 stand for [[0.5, 1], [-3, 12]].
SourcePtr fp8_layer();

/// A GGUF file with `w`: one Q8_0 block of the codes 0 to 31 and the scale 0.5.
void write_q8_block(const std::filesystem::path& file);

} // namespace shardscope::test
