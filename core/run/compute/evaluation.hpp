#pragma once

#include "core/formats/source.hpp"
#include "core/plan/computation.hpp"

#include <memory>
#include <vector>

namespace shardscope::compute {

/// The sources that the operands of `computation` name: one whose leaves are its tensors, and then `inputs`.
std::vector<SourcePtr> evaluating(std::shared_ptr<const Computation> computation, std::vector<SourcePtr> inputs);

} // namespace shardscope::compute
