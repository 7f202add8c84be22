#pragma once

#include "core/formats/chunks/tensor_computer.hpp"
#include "core/model/box.hpp"
#include "core/storage/byte_source.hpp"

#include <functional>

namespace shardscope {

/// How one box of a tensor lies in stored bytes.
struct Chunk {
    ByteSourcePtr bytes;
    /// Where in `bytes` the box's first element lies.
    std::uint64_t offset_bytes = 0;
    /// In elements, none negative; empty for dense C order. Zeros repeat an element, which is how a fill is given.
    Shape strides;
    /// Turns whole stored elements into values, in place: a byte swap, a conjugation. May be empty.
    std::function<void(std::span<std::byte>)> decode;
    /// Set where the format usually has a checksum, but this chunk was saved without.
    bool lacks_checksum = false;
    /// Set where `bytes` checks as it goes, and so reads more than it is asked for: the same bytes without that.
    ByteSourcePtr unchecked;
};

/// All that a format says about where a tensor's bytes are.
struct StoredTensor {
    /// Together they cover the tensor exactly once; that is checked before anything is read.
    std::vector<Box> boxes;
    /// The chunk of boxes[i]. Called only when a read needs it, from any thread. It may read and throw.
    std::function<Chunk(std::size_t i)> open;
    /// Set if a chunk is cheap only when one cursor reads it from start to end, as a compressed one is.
    bool sequential = false;
    /// If set, it gives the elements, and `open` is empty.
    std::shared_ptr<const TensorComputer> computer;
    /// Set if `open` has to read a short head and tail around each chunk's elements. Gives those three together, and
    /// reads nothing.
    std::function<ByteSourcePtr(std::size_t i)> envelope;
    /// If set, takes a chunk that has been checked for the sake of a part of it, so that `open` can give that again.
    std::function<void(std::size_t i, const Chunk& checked)> remember;
};

/// A tensor that lies in one chunk.
inline StoredTensor single_chunk(const Shape& shape, Chunk chunk, bool sequential = false)
{
    return {{Box::whole(shape)}, [chunk = std::move(chunk)](std::size_t /*i*/) { return chunk; }, sequential};
}

} // namespace shardscope
