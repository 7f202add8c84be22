#pragma once

#include "core/storage/byte_source.hpp"

#include <optional>
#include <vector>

/// The manifest and b-tree nodes of https://google.github.io/tensorstore/kvstore/ocdbt/#storage-format
namespace shardscope::zarr::ocdbt {

/// The most that a manifest or a node may take, stored or decoded. Orbax writes up to 100 MB.
inline constexpr std::uint64_t max_node_bytes = std::uint64_t{512} << 20U;
/// Of the keys and file names in a store once their shared prefixes are spelt out, with the memory that indexes them.
inline constexpr std::uint64_t max_index_bytes = std::uint64_t{4} << 30U;

struct DataFile {
    std::string path;
    /// The start of `path` that the files named by a node in this one are relative to.
    std::size_t base_length = 0;
};

struct Entry {
    std::string key;
    /// A position in Node::files; absent for an inline value.
    std::optional<std::size_t> file;
    std::uint64_t offset_bytes = 0;
    std::uint64_t size_bytes = 0;
    std::string inline_value;
    /// Of a child node: the start of `key` that all its keys share and leave out, and how many keys it has.
    std::size_t common_length = 0;
    std::uint64_t key_count = 0;
};

/// The entries are values at height 0, and child nodes above it.
struct Node {
    int height = 0;
    std::vector<DataFile> files;
    std::vector<Entry> entries;
};

/// Counts memory against max_index_bytes.
class IndexBudget {
public:
    /// Throws Unsupported.
    void spend(std::uint64_t size_bytes);

private:
    std::uint64_t spent_bytes_ = 0;
};

/// The latest version, as a node whose one child is the root, or that has none if the store is empty.
Node read_manifest(const ByteSource& bytes, IndexBudget& budget);

Node read_node(const ByteSource& bytes, IndexBudget& budget);

} // namespace shardscope::zarr::ocdbt
