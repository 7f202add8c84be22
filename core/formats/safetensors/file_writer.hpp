#pragma once

#include "core/model/checkpoint.hpp"
#include "core/storage/output_file.hpp"

#include <mutex>

namespace shardscope::safetensors {

/// The bytes that a tensor takes in a file, in which 4-bit elements are packed.
std::uint64_t stored_bytes(const TensorType& type);

/// The name of a flattened leaf, as a JSON string.
std::string quoted_key(const Leaf& leaf);

/// The header's `__metadata__` object for a checkpoint.
std::string metadata_json(const Checkpoint& checkpoint);

/// One safetensors file.
class FileWriter {
public:
    /// Writes the header, which lists `tensors` in their order. They must outlive this object.
    FileWriter(const Location& path, std::span<const Leaf> tensors, std::string_view metadata);

    /// Takes whole elements, a byte each for a 4-bit type. Safe to call from several threads.
    void write(std::size_t tensor, std::uint64_t offset_bytes, std::span<const std::byte> bytes);

    void close() const { file_->close(); }

private:
    /// `first` counts half bytes from the start of the file.
    void write_nibbles(std::uint64_t first, std::span<const std::byte> elements);
    void write_lone_nibble(std::uint64_t position, std::byte element);

    std::span<const Leaf> tensors_;
    std::vector<std::uint64_t> begins_;
    std::optional<OutputFile> file_;

    std::mutex mutex_;
    /// By offset: bytes whose other half belongs to a run that has not come yet.
    std::map<std::uint64_t, std::byte> half_bytes_;
};

} // namespace shardscope::safetensors
