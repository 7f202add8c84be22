#pragma once

#include "core/model/box.hpp"
#include "core/model/json.hpp"

#include <map>
#include <string>

#include <nlohmann/json.hpp>

namespace shardscope::families {

/// What a framework needs around the weights. Recipe::package is this as JSON, so a saved recipe or plan has all of it.
/// The names of files are those within the destination.
struct Package {
    /// Where the weights go. Empty for the destination itself.
    std::string within;
    /// The config.json. Null if there is none.
    Json config;
    /// A folder whose tokenizer comes along if the source has none. May be empty.
    std::string tokenizer;
    /// By name: the text of a file, and the numbers to write with torch.save.
    std::map<std::string, std::string> files;
    std::map<std::string, Json> saved;
    /// By key, the shape of a grid of Megatron's sharded objects, each of which holds None.
    std::map<std::string, Shape> objects;
    /// By tensor, how many of its first axes number layers and experts. Each of those is stored on its own, since a
    /// loader reads a whole chunk for any part of it.
    std::map<std::string, std::size_t> stacked;

    /// Throws Usage.
    static Package parse(const std::string& text);
    [[nodiscard]] std::string text() const;
};

} // namespace shardscope::families
