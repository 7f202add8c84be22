#pragma once

#include "core/storage/local/system.hpp"

namespace shardscope::test {

/// Sets the storage hook for one scope.
class ScopedFileHook {
public:
    explicit ScopedFileHook(FileHook hook) { set_file_hook(std::move(hook)); }
    ScopedFileHook(const ScopedFileHook&) = delete;
    ScopedFileHook& operator=(const ScopedFileHook&) = delete;
    ~ScopedFileHook() { set_file_hook({}); }
};

} // namespace shardscope::test
