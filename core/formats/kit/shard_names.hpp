#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The names that Hugging Face's libraries give the files of one model.
namespace shardscope {

/// "model.fp16-00002-of-00003.safetensors"
struct ShardName {
    std::string stem;
    std::int64_t number = 0;
    std::int64_t count = 0;
    std::string extension;
    /// The digits in the number and in the count, which are padded with zeros.
    std::size_t number_digits = 0;
    std::size_t count_digits = 0;

    /// Nothing for another name, and for the file of a rank, which holds parts of tensors.
    static std::optional<ShardName> parse(const std::string& name);

    /// The name of another shard of the same set.
    [[nodiscard]] std::string with_number(std::int64_t other) const;
};

/// Whether `name` is such as "model.safetensors.index.json" or, for a variant, "model.safetensors.index.fp16.json".
bool is_index_name(std::string_view name, std::string_view extension);

} // namespace shardscope
