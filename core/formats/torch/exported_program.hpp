#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::torch {

/// The weights and constants in a .pt2 archive, as torch.export.save writes it. Null for any other zip.
SourcePtr try_open_exported(const Probe& probe);

} // namespace shardscope::torch
