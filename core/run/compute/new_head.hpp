#pragma once

#include "core/run/compute/workbench.hpp"

#include <span>
#include <utility>

namespace shardscope::compute {

/// Makes the config describe the head that an adapter for PEFT's `task` has added to the model, as far as that is
/// known, and warns of the rest.
void describe_new_head(Table& table, std::span<const std::pair<std::string, Shape>> new_tensors,
                       const std::string& task, const Json& config);

} // namespace shardscope::compute
