#pragma once

#include "core/formats/torch/emit_data.hpp"

#include <mutex>

namespace shardscope::torch {

/// Writes one torch.save of a tree, from `offset_bytes` of a file on.
class SavedWriter {
public:
    /// Adds to `unsafe` what `weights_only=True` would refuse. `top` is not needed afterwards, but its leaves are.
    SavedWriter(const Branch& top, const ShapeOf& shape_of, const WriterContext& context, std::uint64_t offset_bytes,
                std::set<std::string>& unsafe, ShardEmitter* shards = nullptr);

    [[nodiscard]] const ZipWriter& zip() const { return *zip_; }
    [[nodiscard]] const DataPlaces& places() const { return places_; }

    /// Takes bytes of a leaf, in the shape that it has here. Safe to call from several threads.
    void write(const OutputFile& file, std::size_t leaf, std::uint64_t offset_bytes, std::span<const std::byte> bytes);

    /// Throws Conflict if tied leaves, which are stored once, turned out to differ.
    void finish(const OutputFile& file);

private:
    struct Gathered {
        std::string bytes;
        std::uint64_t received_bytes = 0;
    };

    /// Gives all the bytes of a leaf when the last have come.
    std::optional<std::string> gather(std::size_t leaf, std::uint64_t offset_bytes, std::span<const std::byte> bytes);

    DataPlaces places_;
    std::optional<ZipWriter> zip_;
    /// By leaf, of those that share their bytes.
    std::unordered_map<std::size_t, std::uint32_t> shared_crcs_;
    std::mutex mutex_;
    std::map<std::size_t, Gathered> gathered_;
};

/// "a, b and 3 more", of SavedWriter's `unsafe`.
std::string list_briefly(const std::set<std::string>& contents);

} // namespace shardscope::torch
