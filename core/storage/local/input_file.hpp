#pragma once

#include "core/storage/store.hpp"

#include <sys/stat.h>

namespace shardscope {

/// StoreEntry::version of a local file: its modification time.
std::string version_of(const struct stat& status);

/// Store::open for the local disk.
ByteSourcePtr open_local_input(const Location& file, const StoreEntry& entry);

} // namespace shardscope
