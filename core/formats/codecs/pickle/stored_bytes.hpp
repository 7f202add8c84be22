#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"

namespace shardscope::pickle {

/// The content of bytes, a bytearray or a string of Python 2, in any protocol's spelling, which is read from the file
/// on demand if it was left there. It must have `size_bytes`; if it has not, this or a read throws Corrupt.
ByteSourcePtr stored_bytes(Node node, std::uint64_t size_bytes, const Message& file);

/// The same for bytes of unknown size, which protocol 2 can only tell by decoding them in memory.
ByteSourcePtr stored_bytes(Node node, const Message& file);

} // namespace shardscope::pickle
