#pragma once

#include "core/formats/source.hpp"

#include <filesystem>

namespace shardscope {

/// Opens whatever checkpoint `path` is, is part of, or holds, reading metadata only. The format is told by content.
/// A damaged checkpoint whose tree is readable opens, with Leaf::damage set where it applies.
SourcePtr open_checkpoint(const std::filesystem::path& path);

} // namespace shardscope
