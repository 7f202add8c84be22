#pragma once

#include "core/formats/native/manifest.hpp"
#include "core/storage/output_file.hpp"

#include <functional>
#include <mutex>

namespace shardscope::native {

/// Writes one rank file. HDF5 lays it out and the bytes then bypass the library, whose one lock would serialise them.
class RankFileWriter {
public:
    struct Slot {
        std::uint32_t leaf = 0;
        /// Position among the leaf's stored shards.
        std::uint32_t shard = 0;
        const Box* box = nullptr;
        std::uint64_t offset_bytes = 0;
    };

    /// `slots` are by rising leaf and shard; their offsets are filled in here. `checkpoint` must outlive this.
    RankFileWriter(Location path, const Checkpoint& checkpoint, std::vector<Slot> slots,
                   const std::function<void()>& poll);

    /// Safe from several threads.
    void write(std::size_t leaf, std::size_t shard, std::uint64_t offset_bytes, std::span<const std::byte> bytes);

    /// Adds the index. Throws unless every byte of every shard was written exactly once.
    RankFileInfo finish();

private:
    struct Written {
        std::uint32_t slot;
        std::uint32_t size_bytes;
        std::uint64_t offset_bytes;
        std::uint64_t digest;
    };

    std::uint64_t lay_out(const std::function<void()>& poll);
    std::vector<std::uint64_t> take_index();

    Location path_;
    const Checkpoint& checkpoint_;
    std::vector<Slot> slots_;
    OutputFile file_;
    std::mutex mutex_;
    std::vector<Written> written_;
};

} // namespace shardscope::native
