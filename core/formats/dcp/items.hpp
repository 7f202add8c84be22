#pragma once

#include "core/formats/dcp/metadata.hpp"

namespace shardscope::dcp {

/// The most that a compressed item may hold besides the elements of its chunk.
inline constexpr std::uint64_t max_inflated_object_bytes = std::uint64_t{1} << 30U;

/// The torch.save of an item, decompressed if need be. `data_bytes` is the size of its chunk, if it is a tensor's.
ByteSourcePtr open_item(const DataFiles& files, const Item& item, std::uint64_t data_bytes = 0);

/// The tensor that the torch.save in `saved` holds, which must have the type `expected`.
Chunk saved_chunk(const ByteSourcePtr& saved, const TensorType& expected);

/// Adds the tree of the torch.save that `open` gives, or else one damaged leaf that says what is wrong.
void add_object(SourceBuilder& builder, const std::string& path, std::optional<int> rank,
                const std::function<ByteSourcePtr()>& open);

} // namespace shardscope::dcp
