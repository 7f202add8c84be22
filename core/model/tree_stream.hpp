#pragma once

#include "core/model/checkpoint_json.hpp"
#include "core/model/json_stream.hpp"

namespace shardscope {

/// Sets `json` to tree_to_json(checkpoint) without its leaves, and gives those as a list that refers to both.
StreamedList stream_tree(const Checkpoint& checkpoint, Json& json);

} // namespace shardscope
