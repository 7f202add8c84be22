#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Ties the drafts that are still the same tensor to the first of them that is loaded or, if `keep_one`, leaves all
/// but that one unused.
void settle_ties(Resolution& resolution, bool keep_one);

} // namespace shardscope
