#pragma once

#include "core/formats/probe.hpp"

/// Checkpoints of torch.distributed.checkpoint (DCP).
namespace shardscope::dcp {

inline constexpr const char* format_name = "dcp";

/// The NodeInfo hint on a node that DCP stored as one pickled item, however much lies below it.
inline constexpr const char* item_hint = "dcp.item";

/// The folder, its `.metadata` or one of its data files. To be tried before torch.save, which a data file starts as.
SourcePtr try_open(const Probe& probe);

/// A folder, with Megatron's flattened optimizer states in their true shapes.
SourcePtr try_open_unflattened(const Probe& folder);

/// What HuggingFaceStorageWriter saves from several ranks. To be tried before plain safetensors, which each file is.
SourcePtr try_open_safetensors(const Probe& probe);

} // namespace shardscope::dcp
