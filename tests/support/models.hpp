#pragma once

#include "core/formats/source.hpp"

#include <QJsonObject>

#include <filesystem>
#include <map>

namespace shardscope::test {

/// Tensors of float32, by name.
struct Numbers {
    Shape shape;
    std::vector<float> values;

    bool operator==(const Numbers&) const = default;
};
using NamedNumbers = std::map<std::string, Numbers>;

/// Adds a tensor whose values are whole numbers that no other in `tensors` has.
void add_counting(NamedNumbers& tensors, const std::string& name, const Shape& shape);

/// Those rows of `tensor`, in that order.
Numbers rows_of(const Numbers& tensor, const std::vector<std::int64_t>& rows);
/// One after the other along dimension 0.
Numbers joined_rows(const std::vector<Numbers>& parts);

/// With 2 layers of width 16, 4 heads and 2 key/value heads of size 4, 6 inner units and 10 words. `type` is "llama",
/// "qwen3" or "qwen3_moe", which has 4 experts.
QJsonObject small_config(const QString& type = "llama");
/// The tensors of such a model, under Hugging Face's names.
NamedNumbers small_model(const QJsonObject& config = small_config());

/// Writes them flat, with `prefix` before each name, in the format that `words` choose. Gives `path`.
std::string write_numbers(const std::filesystem::path& path, const NamedNumbers& tensors,
                          const std::vector<std::string>& words = {"--to", "safetensors"},
                          const std::string& prefix = {});
/// The same as a Hugging Face folder.
std::string write_model(const std::filesystem::path& folder, const QJsonObject& config, const NamedNumbers& tensors);
std::string write_model(const std::filesystem::path& folder, const QJsonObject& config = small_config());

/// The float32 tensors of a checkpoint.
NamedNumbers read_numbers(const std::filesystem::path& path);
QJsonObject read_config(const std::filesystem::path& folder);

} // namespace shardscope::test
