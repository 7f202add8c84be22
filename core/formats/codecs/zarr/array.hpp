#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/codecs/zarr/metadata.hpp"

namespace shardscope::zarr {

/// What a chunk that is not stored means.
enum class AbsentChunk : std::uint8_t { Fill, Damage };

struct Array {
    StorePtr store;
    std::string name;
    Metadata metadata;
    AbsentChunk absent = AbsentChunk::Fill;
};

/// Throws for a lost chunk, as far as that shows without reading any.
void require_chunks(const Array& array);

StoredTensor locate(const Array& array);

} // namespace shardscope::zarr
