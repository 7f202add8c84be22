#pragma once

#include "core/formats/native/manifest.hpp"
#include "core/formats/native/skeleton.hpp"

#include <functional>
#include <mutex>

namespace shardscope::native {

/// Writes one rank file. HDF5 lays it out and the bytes then bypass the library, whose one lock would serialise them.
/// For a distant store it is laid out at its first write and finished at its last, so that few are held at a time.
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

    void open();
    void lay_out(const std::string& path);
    [[nodiscard]] std::uint64_t add_index(const std::string& path, std::size_t words) const;
    [[nodiscard]] Skeleton::Ranges data_ranges() const;
    [[nodiscard]] std::uint64_t size_of(const Slot& slot) const;
    std::vector<std::uint64_t> take_index();

    Location path_;
    const Checkpoint& checkpoint_;
    std::vector<Slot> slots_;
    std::function<void()> poll_;
    std::optional<Skeleton> skeleton_;
    std::optional<OutputFile> file_;
    std::optional<RankFileInfo> info_;
    std::mutex mutex_;
    std::uint64_t missing_bytes_ = 0;
    std::vector<Written> written_;
};

} // namespace shardscope::native
