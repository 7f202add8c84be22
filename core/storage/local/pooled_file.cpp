#include "core/storage/local/pooled_file.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace shardscope {
namespace {

struct Pool {
    std::mutex mutex;
    std::list<const PooledFile*> newest_first;
};

Pool& pool()
{
    static Pool& instance = *new Pool; // Never destroyed, since static objects may hold files.
    return instance;
}

/// Half of the limit, leaving the rest to the program around us.
std::size_t capacity()
{
    rlimit limit{};
    ::getrlimit(RLIMIT_NOFILE, &limit);
    return std::clamp<rlim_t>(limit.rlim_cur / 2, 4, 4096);
}

} // namespace

PooledFile::PooledFile(std::filesystem::path path, int flags) : path_(std::move(path)), flags_(flags) {}

PooledFile::~PooledFile()
{
    close();
}

std::shared_ptr<const Descriptor> PooledFile::lease() const
{
    const std::scoped_lock lock(mutex_);
    was_used_.store(true, std::memory_order_relaxed);
    if (!open_) {
        open_ = std::shared_ptr<Descriptor>(new Descriptor(open_descriptor(path_, flags_)), [this](Descriptor* file) {
            if (::close(file->release()) != 0 && errno != EINTR) {
                close_error_ = errno;
            }
            delete file;
        });
        enter_pool();
    }
    return open_;
}

void PooledFile::enter_pool() const
{
    auto& [mutex, newest_first] = pool();
    const std::size_t most = capacity();
    std::unique_lock lock(mutex);
    position_ = newest_first.insert(newest_first.begin(), this);
    for (std::size_t tries = 2 * newest_first.size(); newest_first.size() > most && tries > 0; --tries) {
        const PooledFile& oldest = *newest_first.back();
        if (&oldest == this || oldest.was_used_.exchange(false, std::memory_order_relaxed) ||
            !oldest.mutex_.try_lock()) {
            newest_first.splice(newest_first.begin(), newest_first, oldest.position_);
            continue;
        }
        // Closing can take milliseconds on a network file system.
        newest_first.pop_back();
        lock.unlock();
        oldest.open_.reset();
        oldest.mutex_.unlock();
        lock.lock();
    }
}

int PooledFile::close() const
{
    const std::scoped_lock own(mutex_);
    if (const auto was_open = std::move(open_)) {
        const std::scoped_lock lock(pool().mutex);
        pool().newest_first.erase(position_);
    }
    return close_error_;
}

} // namespace shardscope
