#pragma once

#include "core/model/checkpoint.hpp"
#include "core/storage/location.hpp"

namespace shardscope::orbax {

/// How a leaf is put in Orbax's terms.
struct WrittenLeaf {
    /// Its keys joined by dots.
    std::string name;
    std::string_view value_type;
    /// Of a "jax.Array": for each dimension, the mesh axes that cut it.
    std::vector<std::vector<std::string>> partition;
    /// Of a tensor: what one device holds.
    Shape shard_shape;
    /// Empty unless it is a typed PRNG key.
    std::string random_key_impl;
};

/// Writes `_METADATA` and whichever of `_sharding`, `_strings.json` and `array_metadatas` the leaves need.
/// `leaves` has an entry for each of `target`.
void write_pytree_files(const Location& folder, const Checkpoint& target, const std::vector<WrittenLeaf>& leaves);

} // namespace shardscope::orbax
