#pragma once

#include "core/run/compute/adapter.hpp"

namespace shardscope::compute {

/// Whether most of the layers that the adapter changes are in `tree`, under its names.
bool fits_names(const Adapter& adapter, const Tree& tree);

/// Does to `tree` what PEFT's merge_and_unload does to the model of `config`, but parts a head from the embedding that
/// it was tied to if the adapter was trained with them apart. What does not fit becomes a conflict.
void merge_adapter(Table& table, Tree& tree, const Adapter& adapter, const Json& config);

/// Whether transformers keeps this layer's weight as [in, out].
bool is_conv1d(const std::string& layer, const Json& config);

} // namespace shardscope::compute
