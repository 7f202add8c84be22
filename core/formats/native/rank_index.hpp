#pragma once

#include "core/model/checkpoint.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope::native {

inline constexpr const char* index_dataset_name = "index";

/// The longest checksummed block that the writer makes. The reader accepts blocks of up to max_block_bytes.
inline constexpr std::size_t written_block_bytes = std::size_t{1} << 20U;
inline constexpr std::size_t max_block_bytes = std::size_t{8} << 20U;

/// A checksummed run of a shard. It starts where the one before it ends.
struct Block {
    std::uint64_t end_bytes = 0;
    std::uint64_t digest = 0;
};

/// Where a rank file's shards lie, and their checksums.
class RankIndex {
public:
    struct Entry {
        std::uint64_t leaf = 0;
        /// Position among the leaf's stored shards.
        std::uint64_t shard = 0;
        std::uint64_t offset_bytes = 0;
        std::uint64_t block_count = 0;
    };

    /// Throws Corrupt.
    static RankIndex decode(std::string_view bytes);
    [[nodiscard]] std::vector<std::uint64_t> encode() const;

    /// Records one shard. Shards must be added in rising order of leaf, and then of shard.
    void add(std::uint64_t leaf, std::uint64_t shard, std::uint64_t offset_bytes, std::span<const Block> blocks);

    /// The shard's offset in the file and its blocks. Throws Corrupt if it is not listed.
    [[nodiscard]] std::pair<std::uint64_t, std::span<const Block>> find(std::uint64_t leaf, std::uint64_t shard) const;

private:
    std::vector<Entry> entries_;
    std::vector<std::size_t> first_blocks_;
    std::vector<Block> blocks_;
};

/// `model|mlp.weight[0:4,0:8]`: flat, readable, and unique within a rank file.
std::string shard_dataset_name(std::string_view path, const Box& box);

/// `bytes` with every read checked against the blocks that it touches; one that it touches in part is checked only the
/// first time. `blocks` must outlive the result.
ByteSourcePtr checked_by_blocks(ByteSourcePtr bytes, std::span<const Block> blocks);

} // namespace shardscope::native
