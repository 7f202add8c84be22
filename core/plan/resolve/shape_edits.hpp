#pragma once

#include "core/plan/resolve/draft.hpp"

/// Changes of shape. Each takes drafts with a type, and makes a conflict of one that does not suit it.
namespace shardscope {

void transpose(Draft& draft, const std::vector<std::size_t>& axes);

/// One size may be -1, for whatever is left.
void reshape(Draft& draft, Shape shape);

/// Cuts, or pads with zeros, at the high end. A size of -1, or none, leaves that dimension as it is.
void resize(Draft& draft, const Shape& sizes);

/// One draft for each of `sizes`, whose paths are still to be set. If all are -1, the parts are equal.
std::vector<Draft> split(const Draft& draft, std::size_t dimension, Shape sizes);

/// One draft for each index of `dimension`, which they lack.
std::vector<Draft> unstack(const Draft& draft, std::size_t dimension);

/// Along an existing dimension or, if `as_new_dimension`, a new one. The result has the first part's path.
Draft concatenate(std::vector<Draft> parts, std::size_t dimension, bool as_new_dimension);

} // namespace shardscope
