#include "core/storage/local/file_sink.hpp"

#include "core/storage/local/copy_detour.hpp"
#include "core/storage/local/pooled_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <deque>

namespace shardscope {
namespace {

struct Written {
    std::weak_ptr<const PooledFile> file;
    off_t offset_bytes;
    off_t size_bytes;
};

/// Waits for the thread's older writes to reach the disk, and frees their pages. A job then reuses a little of the page
/// cache instead of filling all of it, which is faster and leaves what other programs have cached.
void drop_behind(Written latest)
{
    constexpr off_t window_bytes = off_t{32} << 20U;
    thread_local std::deque<Written> under_way;
    thread_local off_t under_way_bytes = 0;
    under_way_bytes += under_way.emplace_back(std::move(latest)).size_bytes;
    while (under_way_bytes > window_bytes) {
        const Written oldest = std::move(under_way.front());
        under_way.pop_front();
        under_way_bytes -= oldest.size_bytes;
        if (const auto pooled = oldest.file.lock()) {
            const auto file = pooled->lease();
            // Waiting takes the report of a failed write away from the final sync, so it must be heeded here.
            if (::sync_file_range(file->get(), oldest.offset_bytes, oldest.size_bytes,
                                  SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER) !=
                    0 &&
                errno != ENOSYS && errno != EOPNOTSUPP && errno != EINVAL && errno != EPERM) {
                fail_system("write", pooled->path(), errno);
            }
            ::posix_fadvise(file->get(), oldest.offset_bytes, oldest.size_bytes, POSIX_FADV_DONTNEED);
        }
    }
}

class FileSink final : public ByteSink {
public:
    FileSink(const Location& path, std::uint64_t size_bytes);

    void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const override;
    void close() const override;

private:
    std::shared_ptr<const PooledFile> file_;
};

FileSink::FileSink(const Location& path, std::uint64_t size_bytes)
    : file_(std::make_shared<PooledFile>(path.key(), O_WRONLY | O_CREAT))
{
    const auto file = file_->lease();
    const auto size = static_cast<off_t>(size_bytes);
    if (size == 0 ||
        (hook_allows(FileOperation::Allocate, path.key(), size_bytes) && ::fallocate(file->get(), 0, 0, size) == 0)) {
        return;
    }
    // Mounts that cannot reserve space refuse in many ways. Any other real fault shows again in the writes.
    const bool lacks_space = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    if (lacks_space || ::ftruncate(file->get(), size) != 0) {
        fail_system("write", path.key(), errno);
    }
}

void FileSink::write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const
{
    auto file = file_->lease();
    for (std::size_t done = 0; done < bytes.size();) {
        auto run = bytes.subspan(done);
        if (const auto detour =
                copy_detour(reinterpret_cast<std::uintptr_t>(run.data()), offset_bytes + done, run.size());
            !detour.empty()) {
            std::copy_n(run.begin(), detour.size(), detour.begin());
            run = detour;
        }
        const ssize_t count =
            hook_allows(FileOperation::Write, file_->path(), run.size())
                ? ::pwrite(file->get(), run.data(), run.size(), static_cast<off_t>(offset_bytes + done))
                : -1;
        if (count > 0) {
            done += count;
        } else if (errno != EINTR) {
            fail_system("write", file_->path(), count == 0 ? ENOSPC : errno);
        }
    }
    constexpr std::size_t long_write_bytes = std::size_t{64} << 10U;
    if (bytes.size() >= long_write_bytes) {
        ::sync_file_range(file->get(), static_cast<off_t>(offset_bytes), std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
        file.reset();
        drop_behind({file_, static_cast<off_t>(offset_bytes), std::ssize(bytes)});
    }
}

void FileSink::close() const
{
    if (const int error = file_->close()) {
        fail_system("write", file_->path(), error);
    }
}

} // namespace

std::unique_ptr<ByteSink> create_local_file(const Location& file, std::uint64_t size_bytes)
{
    return std::make_unique<FileSink>(file, size_bytes);
}

} // namespace shardscope
