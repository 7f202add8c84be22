#pragma once

#include "core/model/checkpoint.hpp"

#include <optional>
#include <string>

namespace shardscope::families {

struct Model;

/// What listings show of a model.
struct ModelSummary {
    /// "Llama in the layout of Megatron · layers 32 · …"
    std::string line;
    /// An object in ASCII, with what is known of: family, layout, layers, hidden_size, heads, key_value_heads,
    /// head_size, vocabulary, experts, experts_per_token, rope and tied.
    std::string json;
};

ModelSummary summary_of(const Model& model);

/// Nothing unless `checkpoint` holds a model of which more than the names is known, and all that agrees.
std::optional<ModelSummary> summarize_model(const Checkpoint& checkpoint);

struct ModelReading {
    /// That of summarize_model.
    std::optional<ModelSummary> summary;
    /// If there is none because the model's numbers and shapes disagree: how they do.
    Message disagreement;
};

ModelReading read_model(const Checkpoint& checkpoint);

} // namespace shardscope::families
