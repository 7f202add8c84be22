#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/source.hpp"
#include "core/plan/computation.hpp"

#include <vector>

namespace shardscope::compute {

/// Works out `tensor`, which is neither gathered nor a view, from its operands in `sources`, which keep it alive. No
/// element depends on the box that it is read in, so the bits are the same on any number of threads.
StoredTensor operated_tensor(const ComputedTensor& tensor, std::vector<SourcePtr> sources);

} // namespace shardscope::compute
