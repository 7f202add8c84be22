#pragma once

#include "core/formats/flax/tree.hpp"
#include "core/formats/orbax/sharding.hpp"
#include "core/storage/digest.hpp"

namespace shardscope::orbax {

/// What the items of a step add up to.
struct Collected {
    SourceBuilder builder;
    LeafShardings shardings;
    Fingerprint fingerprint;
};

/// Whether `folder` has a `_METADATA`, or the msgpack file in which the first releases kept the tree.
bool is_pytree(const Location& folder);

void add_pytree(Collected& collected, const Location& folder, const flax::TreePath& path);

} // namespace shardscope::orbax
