#pragma once

#include "core/formats/probe.hpp"

/// Snapshots of TorchSnapshot.
namespace shardscope::snapshot {

/// The folder, its `.snapshot_metadata` or one of its data files. To be tried before torch.save, which some of them
/// are.
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::snapshot
