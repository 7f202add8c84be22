#pragma once

#include "core/storage/byte_source.hpp"

namespace shardscope {

/// Keeps bytes for a while: in memory up to a budget, and the rest in a temporary file that has no name, so that
/// nothing is left of it however the process ends. Safe from any thread.
class SpillSpace {
public:
    /// The file is made when it is first needed: in TMPDIR if that is set, else in `folder`, and else in /tmp.
    SpillSpace(std::uint64_t memory_bytes, std::string folder);

    /// A copy of `bytes`, whose room is freed with it.
    [[nodiscard]] ByteSourcePtr keep(std::span<const std::byte> bytes) const;

private:
    struct Room;
    class KeptInMemory;
    class KeptInFile;

    std::shared_ptr<Room> room_;
};

} // namespace shardscope
