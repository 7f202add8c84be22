#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope {

/// For each leaf that is optimizer state of a parameter's shape, the position of that parameter. They are paired by
/// name; state under PyTorch's parameter numbers is paired by order, and only where the shapes leave no doubt.
std::vector<std::optional<std::size_t>> parameters_of_moments(const Checkpoint& checkpoint);

/// Whether `path` is state under one of PyTorch's parameter numbers, as "optimizer/state/3/exp_avg" is.
bool is_numbered_state(std::string_view path);

} // namespace shardscope
