#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::tensorflow {

/// A tensor bundle, by any of its files, a SavedModel, a `checkpoint` file, or a folder with one of those.
SourcePtr try_open(const Probe& probe);

/// The prefixes that `folder`/checkpoint names, oldest first and the current one last, whether or not they still
/// exist. Each is in `folder`, wherever the run was trained. Empty if there is no such file of TensorFlow's.
std::vector<Location> listed_prefixes(const Location& folder);

/// `prefix`.index
Location index_of(const Location& prefix);

} // namespace shardscope::tensorflow
