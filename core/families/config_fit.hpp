#pragma once

#include "core/model/json.hpp"
#include "core/plan/plan.hpp"

#include <vector>

/// Keeping a config in step with the weights that a job writes beside it.
namespace shardscope::families {

/// Gives `config` the vocabulary that the plan has resized the embedding to. Adds a note if that changes it, and a
/// warning for the tensors that it needs and the plan does not write.
void fit_config(Json& config, const Plan& plan, std::vector<Notice>& notices);

/// Gives `config` the dtype of the floats in `target`, under both of its names, if they have only one.
void set_dtype(Json& config, const Checkpoint& target);

} // namespace shardscope::families
