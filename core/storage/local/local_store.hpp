#pragma once

#include "core/storage/store.hpp"

namespace shardscope {

/// The files of this machine, mounted ones included. A key is a path.
const std::shared_ptr<const Store>& local_store();

inline bool is_local(const Location& location)
{
    return &location.store() == local_store().get();
}

} // namespace shardscope
