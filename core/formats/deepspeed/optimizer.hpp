#pragma once

#include "core/formats/deepspeed/groups.hpp"

namespace shardscope::deepspeed {

/// Adds `optimizer` as torch.distributed.checkpoint has it: `state` by parameter name, and `param_groups` that list
/// names. Beside them is ZeRO's own state, such as the loss scaler. `file` is rank 0's optimizer file.
void add_optimizer(SourceBuilder& builder, PieceJoiner& joiner, torch::SavedFile& file,
                   const std::vector<Group>& groups, const Scheme& scheme);

} // namespace shardscope::deepspeed
