#pragma once

#include "core/inspect/diff.hpp"

#include <optional>
#include <string>

namespace shardscope {

/// What becomes of both checkpoints before they are compared.
struct DiffSides {
    /// If set, quantised weights have their real values in this dtype: in A, those that its recipe leaves or makes.
    std::optional<DType> dequantize;
    /// As Computing::saved_block.
    Shape block;
    /// Whether they then go through as_models, with `config`. Not with a recipe.
    bool as_models = false;
    std::string config;
};

/// A Diff whose notices say whether quantised weights were compared by their real values or as they are stored.
Diff compare_checkpoints(SourcePtr a, SourcePtr b, DiffOptions options, const DiffSides& sides,
                         const WorkOptions& work);

} // namespace shardscope
