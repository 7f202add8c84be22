#pragma once

#include "core/formats/source.hpp"

#include <filesystem>

/// Checkpoints whose elements are letters, so that a test can spell what it expects.
namespace shardscope::test {

struct Letters {
    std::string name;
    Shape shape;
    std::string elements;
};

/// A safetensors file of uint8 tensors.
void write_letters(const std::filesystem::path& file, const std::vector<Letters>& tensors);

std::string letters_of(const Source& source, std::string_view path, const std::optional<Box>& box = {});

/// A GGUF file with one tensor, `w`, of a type that has yet to be invented.
void write_unknown_type(const std::filesystem::path& file);

} // namespace shardscope::test
