#pragma once

#include "core/cli/output/json_writer.hpp"
#include "core/model/checkpoint.hpp"

/// The members that every command's JSON spells alike. Each adds to an open object.
namespace shardscope::cli {

/// "path", and "rank" for per-rank state.
void write_leaf_name(JsonWriter& json, const Leaf& leaf);

/// "kind", and "dtype" and "shape" or what else the kind has, but not a value.
void write_leaf_type(JsonWriter& json, const Leaf& leaf);

/// "ranks" and "mesh".
void write_mesh(JsonWriter& json, const Mesh& mesh);

} // namespace shardscope::cli
