#pragma once

#include "core/run/compute/adapter.hpp"

namespace shardscope::compute {

/// Does to `tree` what PEFT's merge_and_unload does to the model of `config`, but parts a head from the embedding that
/// it was tied to if the adapter was trained with them apart. What does not fit becomes a conflict.
void merge_adapter(Table& table, Tree& tree, const Adapter& adapter, const Json& config);

} // namespace shardscope::compute
