#pragma once

#include "core/formats/dcp/entries.hpp"

#include <span>

namespace shardscope::dcp {

/// Where one torch.save was written.
struct WrittenItem {
    /// Null unless it is a chunk of a tensor.
    const Box* box = nullptr;
    int rank = 0;
    std::uint64_t offset_bytes = 0;
    std::uint64_t size_bytes = 0;
};

using ItemsOf = std::function<std::vector<WrittenItem>(const FlatEntry& entry)>;

/// `tag` goes before the extension, and is usually empty.
std::string data_file_name(int rank, std::string_view tag);

/// The content of `.metadata`.
std::string metadata_pickle(std::span<const FlatEntry> entries, std::string_view tag, const ItemsOf& items_of);

} // namespace shardscope::dcp
