#pragma once

#include "core/run/compute/workbench.hpp"

#include <map>
#include <string>
#include <vector>

/// A PEFT LoRA adapter, read from its folder or from a training step.
namespace shardscope::compute {

struct AdapterTensor {
    LeafRef data;
    /// In the adapter.
    std::string path;
};

/// What is added to one layer.
struct LowRankModule {
    std::optional<AdapterTensor> a;
    std::optional<AdapterTensor> b;
    std::optional<AdapterTensor> magnitudes;
    std::optional<AdapterTensor> bias;
    bool is_embedding = false;
    double alpha = 0;
};

/// A whole tensor that takes the place of the base's.
struct Replacement {
    AdapterTensor tensor;
    /// Whether it is one of modules_to_save: trained as a copy, which no tie reaches.
    bool is_own_copy = false;
};

struct Adapter {
    std::string location;
    /// By the name of the layer in the base, and of the tensor.
    std::map<std::string, LowRankModule> modules;
    std::map<std::string, Replacement> replacements;
    /// PEFT's task_type, and the class of the model that it was trained on. Either may be empty.
    std::string task;
    std::string model_class;
    bool uses_rslora = false;
    bool fan_in_fan_out = false;
    /// PEFT's ensure_weight_tying.
    bool keeps_ties = false;
};

/// Opens it as the table's next input. Throws Unsupported for a variant that cannot be merged rightly, and Usage for
/// what is no adapter.
Adapter open_adapter(Table& table, const std::string& location);

} // namespace shardscope::compute
