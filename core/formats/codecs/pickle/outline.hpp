#pragma once

#include "core/formats/codecs/pickle/arena.hpp"

namespace shardscope::pickle {

/// No pickle has this opcode. In an outline it is followed by a Kind and a 32-bit position in Arena::payloads.
inline constexpr char payload_opcode = '\xFF';

/// Copies the pickle at `offset_bytes` of `file` into the arena's input, all but its long strings and bytes, which are
/// only noted as payloads. Gives the size of the pickle in the file.
std::uint64_t read_outline(const ByteSourcePtr& file, std::uint64_t offset_bytes, Arena& arena);

} // namespace shardscope::pickle
