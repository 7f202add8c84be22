#pragma once

#include "core/formats/dcp/metadata.hpp"

#include <mutex>

namespace shardscope::dcp {

/// The most that a compressed item may hold besides the elements of its chunk.
inline constexpr std::uint64_t max_inflated_object_bytes = std::uint64_t{1} << 30U;

/// The torch.save of an item, decompressed if need be. `data_bytes` is the size of its chunk, if it is a tensor's.
ByteSourcePtr open_item(const DataFiles& files, const Item& item, std::uint64_t data_bytes = 0);

/// The tensor that the torch.save in `saved` holds, which must have the type `expected`.
Chunk saved_chunk(const ByteSourcePtr& saved, const TensorType& expected);

/// With DCP's safetensors serialisation, all the tensors of a data file are one safetensors file after its other items.
/// Each is then said to start where that does, and to have just the size of its elements. Safe to use from threads.
class SafetensorsItems {
public:
    /// The piece of the tensor `name` that starts at `offset`.
    Chunk chunk(const DataFiles& files, const Item& item, const std::string& name, const Shape& offset,
                const TensorType& expected);

private:
    struct Piece {
        TensorType type;
        Shape offset;
        Chunk chunk;
    };

    std::mutex mutex_;
    /// By file and start, and then by name.
    std::map<std::pair<std::uint32_t, std::uint64_t>, std::map<std::string, Piece>> pieces_;
};

/// Adds the tree of the torch.save that `open` gives, or else one damaged leaf that says what is wrong.
void add_object(SourceBuilder& builder, const std::string& path, std::optional<int> rank,
                const std::function<ByteSourcePtr()>& open);

} // namespace shardscope::dcp
