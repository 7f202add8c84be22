#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// What the usual names in a path say about a part of a model. An unknown name is kept as it is.
namespace shardscope {

/// The names between a path's folds. They point into `path`.
std::vector<std::string_view> names_in_path(std::string_view path);

struct PartName {
    /// The same for the tensors of one part, such as its weight and its bias: "self_attn.q_proj".
    std::string key;
    /// "q". Two keys may have one label.
    std::string label;
    /// Its place in the order in which a layer works.
    std::size_t order = 0;
};

/// `names` are those after a layer's number.
PartName part_named(std::span<const std::string_view> names);

/// Whether the name is that of a list of layers.
bool names_layers(std::string_view name);

} // namespace shardscope
