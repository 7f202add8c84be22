#pragma once

#include "core/plan/resolve/draft.hpp"

namespace shardscope {

/// Whether `to` holds every value of `from` exactly, NaN and the infinities included.
bool is_lossless(DType from, DType to);

/// Changes the draft's dtype, or makes it a conflict if there is no such cast.
void cast_draft(Draft& draft, DType dtype);

/// A cast to a float type touches only floats, and one to an integer type only floats and integers.
void apply_casts(std::vector<Draft>& drafts, const Checkpoint& source, const std::vector<CastRule>& rules);

} // namespace shardscope
