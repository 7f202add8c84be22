#pragma once

#include "core/plan/resolve/draft.hpp"

namespace shardscope {

/// Names a missing leaf that suggest_renames will not guess at, with the saved ones that it could be. Empty if none.
Message pairing_doubt(const std::vector<Draft>& drafts);

} // namespace shardscope
