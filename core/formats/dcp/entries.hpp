#pragma once

#include "core/formats/torch/branches.hpp"

namespace shardscope::dcp {

/// What DCP stores under one flat name.
struct FlatEntry {
    std::string name;
    /// Strings, and integers for the indices of lists.
    std::vector<Value> keys;
    const torch::Branch* branch = nullptr;
    /// If not, it is pickled whole.
    bool is_tensor = false;
    /// Set for a tensor that is stored flattened.
    std::optional<Shape> stored_shape;
};

/// Flattens as DCP does, so that a load finds the names that it looks for: every dict, and each list that holds a
/// tensor or a dict. An empty dict, which DCP would drop, is kept as an item. Throws Conflict if two names are equal.
std::vector<FlatEntry> flatten(const torch::Branch& top);

} // namespace shardscope::dcp
