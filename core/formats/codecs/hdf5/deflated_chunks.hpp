#pragma once

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/checkpoint.hpp"

/// The library inflates a chunk whole. Large ones whose only filter is gzip are streamed from the file instead.
namespace shardscope::hdf5 {

/// Where a dataset's chunks lie, in the form in which that leaves the child process; empty if the dataset is better
/// left to the library. Only for the child process.
std::string list_deflated_chunks(hid_t dataset);

/// The tensor whose chunks `listed` finds in `file`. Throws Corrupt if they are not those of a tensor of that type.
StoredTensor stored_in_deflated_chunks(std::string_view listed, ByteSourcePtr file, const TensorType& type,
                                       std::function<void(std::span<std::byte>)> decode);

} // namespace shardscope::hdf5
