#pragma once

#include "core/formats/deepspeed/tag.hpp"

namespace shardscope::deepspeed {

/// Adds `optimizer` as torch.distributed.checkpoint has it: `state` by parameter name, and `param_groups` that list
/// names. Beside them is ZeRO's own state, such as the loss scaler. In a pipeline, all but `state` is below
/// `stage_N`. Without ZeRO nothing says which parameter a state belongs to, so it stays as it was saved.
void add_optimizer(SourceBuilder& builder, PieceJoiner& joiner, const Tag& tag);

/// Whether that key of ZeRO's state only describes the flat buffers, so that it is no leaf.
bool is_layout_key(std::string_view key);

} // namespace shardscope::deepspeed
