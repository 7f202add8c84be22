#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// Gives the parameters and persistent buffers of each pickled torch.nn.Module the names that its state_dict() has,
/// and leaves the rest of it unused. What lies outside any module stays as it is.
void take_state_dicts(Resolution& resolution);

/// Adds a note that offers the above, if the result takes the weights of a pickled module.
void offer_state_dicts(Resolution& resolution);

} // namespace shardscope
