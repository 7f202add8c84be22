#pragma once

#include "core/formats/discover/companions.hpp"
#include "core/model/checkpoint.hpp"

#include <optional>

/// What a Hugging Face folder must hold for its library to load it.
namespace shardscope::safetensors {

/// The names under which transformers, diffusers or PEFT look for the weights.
struct WeightsName {
    std::string stem = "model";
    /// ".fp16", or empty.
    std::string variant;

    /// For the weights that were called `weights`, beside the config whose text is `config`.
    static WeightsName of(const std::string& weights, std::string_view config);

    [[nodiscard]] std::string whole() const;
    [[nodiscard]] std::string index() const;
    [[nodiscard]] std::string shard(std::int64_t number, std::int64_t count) const;
};

struct WeightsFile {
    std::string name;
    std::span<const Leaf> tensors;
};

struct FolderLayout {
    /// At least one.
    std::vector<WeightsFile> files;
    WeightsName name;
};

FolderLayout folder_layout(const Checkpoint& target, const Neighbours& source,
                           std::optional<std::uint64_t> max_shard_bytes);

/// The file that a library opens first: the index, or the only one.
std::string marker_name(const Checkpoint& target, const Neighbours& source,
                        std::optional<std::uint64_t> max_shard_bytes);

/// The companions of `source`. A `config.json` is made to name the weights' file, if it names one, and the dtype of the
/// floats in `target`, if they have only one.
CarriedFiles carried_files(const Checkpoint& target, const Neighbours& source,
                           std::optional<std::uint64_t> max_shard_bytes);

/// OutputFormat::overwrite_objection, for a folder.
std::optional<std::string> folder_objection(const Location& folder);

} // namespace shardscope::safetensors
