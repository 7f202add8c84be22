#pragma once

#include "core/storage/local/system.hpp"

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

namespace shardscope {

/// A file that is open only while the process has descriptors to spare: one that has not been used lately is closed
/// first, so any number of them fit under `ulimit -n`. Safe to use from several threads, and using one that is open
/// takes no lock but its own.
class PooledFile {
public:
    PooledFile(std::filesystem::path path, int flags);
    PooledFile(const PooledFile&) = delete;
    PooledFile& operator=(const PooledFile&) = delete;
    ~PooledFile();

    [[nodiscard]] const std::filesystem::path& path() const { return path_; }

    /// Stays open for as long as it is held, which should be one system call.
    [[nodiscard]] std::shared_ptr<const Descriptor> lease() const;

    /// Closes it now. Gives the errno of any close so far that failed, which is how NFS reports a lost write.
    int close() const;

private:
    /// Closes others until there is room.
    void enter_pool() const;

    std::filesystem::path path_;
    int flags_;
    mutable std::atomic<int> close_error_ = 0;
    mutable std::atomic<bool> was_used_ = false;
    /// Taken before the pool's.
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const Descriptor> open_;
    /// Guarded by the pool's mutex.
    mutable std::list<const PooledFile*>::iterator position_;
};

} // namespace shardscope
