#pragma once

#include "core/storage/byte_source.hpp"

namespace shardscope {

/// Elements of 2 or 4 bits that fill each byte from its low bits up, seen as a byte each. Wider ones are `packed`
/// itself.
ByteSourcePtr unpacked(ByteSourcePtr packed, int width_bits);

} // namespace shardscope
