#pragma once

#include "core/formats/chunks/stored_source.hpp"

namespace shardscope {

/// Adds the whole tree of `source` to `builder` as the node at `path`. The builder must have its mesh,
/// of at least as many ranks. With `rank`, every leaf is that rank's own state.
void graft_source(SourceBuilder& builder, const SourcePtr& source, const std::string& path,
                  std::optional<int> rank = {});

} // namespace shardscope
