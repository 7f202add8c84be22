#pragma once

#include "core/storage/store.hpp"

namespace shardscope {

/// Store::create for the local disk. Long writes start on their way to the disk at once, so that the final sync has
/// little left to wait for, and leave the page cache soon after.
std::unique_ptr<ByteSink> create_local_file(const Location& file, std::uint64_t size_bytes);

} // namespace shardscope
