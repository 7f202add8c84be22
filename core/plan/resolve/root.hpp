#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Makes the subtree at `root` the top of the result, and leaves all else unused. Throws Usage if there is none.
void apply_root(Resolution& resolution, const Checkpoint& source, std::string root);

} // namespace shardscope
