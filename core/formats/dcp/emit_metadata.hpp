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

std::string data_file_name(int rank);

/// The content of `.metadata`.
std::string metadata_pickle(std::span<const FlatEntry> entries, const ItemsOf& items_of);

} // namespace shardscope::dcp
