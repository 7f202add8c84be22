#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/source.hpp"
#include "core/steps/numbered_names.hpp"

#include <functional>

namespace shardscope {

/// Null if there is no checkpoint at that path, and an Error if there is one that cannot be opened.
using OpenEntry = std::function<SourcePtr(const Location&)>;

/// The latest of `steps` that is finished, with a note that names it and the newer ones. Failing that, the latest that
/// opens at all. Null if none of them is a checkpoint. A fault that an interrupted save cannot explain is thrown.
SourcePtr open_latest_step(const Probe& folder, const Series& steps, const OpenEntry& open);

} // namespace shardscope
