#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

/// Hints that this reader leaves for a writer:
/// - on a leaf, "orbax.value_type" ("jax.Array", "np.ndarray", "scalar", …) and, on a typed PRNG key,
///   "orbax.random_key_impl";
/// - on the node of a step's item, "orbax.item" ("pytree", "json" or "files"), and "orbax.file" for a JSON item;
/// - on the root, "orbax.lone_item": the name of a step's only item, which is left out of the paths.
namespace shardscope::orbax {

/// A pytree's folder, a step with items, or any file or folder within one. Null for the root of a CheckpointManager.
SourcePtr try_open(const Probe& probe);

/// Writes one pytree, with a zarr folder for each array.
std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);
std::optional<std::string> overwrite_objection(const Probe& existing);

} // namespace shardscope::orbax
