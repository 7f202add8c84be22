#pragma once

#include "core/model/checkpoint.hpp"
#include "core/state/loader_state.hpp"

namespace shardscope {

/// The key of the leaf that marks its siblings as a loader's state.
inline constexpr std::string_view loader_tag_key = "shardscope_loader";

/// The state as value leaves under `path`, which is empty for the top of a checkpoint. The keys are always the same.
std::vector<Leaf> loader_leaves(std::string_view path, const LoaderState& state);

/// The leaves of one node, by key.
using LoaderValues = std::map<std::string, Value, std::less<>>;

/// Throws Corrupt for a key that is missing or makes no sense, and Unsupported for a later version.
LoaderState loader_state_from(const LoaderValues& values);

/// The state under `path`; `rank` says whose, if each rank saved its own. Throws NotFound, or as loader_state_from.
LoaderState read_loader_state(const Checkpoint& checkpoint, std::string_view path, int rank = 0);

} // namespace shardscope
