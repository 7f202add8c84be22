#include "core/storage/local/pooled_file.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

namespace shardscope {
namespace {

struct Pool {
    std::mutex mutex;
    std::list<const PooledFile*> recent_first;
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
    auto& [mutex, recent_first] = pool();
    {
        const std::scoped_lock lock(mutex);
        if (open_) {
            recent_first.splice(recent_first.begin(), recent_first, position_);
            return open_;
        }
    }
    // Opened outside the lock, because that can take milliseconds on a network file system.
    std::shared_ptr<const Descriptor> opened(new Descriptor(open_descriptor(path_, flags_)), [this](Descriptor* file) {
        if (::close(file->release()) != 0 && errno != EINTR) {
            close_error_ = errno;
        }
        delete file;
    });
    const std::size_t most = capacity();
    const std::scoped_lock lock(mutex);
    if (!open_) {
        open_ = std::move(opened);
        position_ = recent_first.insert(recent_first.begin(), this);
    }
    while (recent_first.size() > most) {
        recent_first.back()->open_.reset();
        recent_first.pop_back();
    }
    return open_;
}

int PooledFile::close() const
{
    const std::scoped_lock lock(pool().mutex);
    if (open_) {
        pool().recent_first.erase(position_);
        open_.reset();
    }
    return close_error_;
}

} // namespace shardscope
