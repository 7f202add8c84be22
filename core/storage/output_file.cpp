#include "core/storage/output_file.hpp"

#include "core/storage/byte_source.hpp"
#include "core/storage/copy_detour.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace shardscope {

OutputFile::OutputFile(const std::filesystem::path& path, std::uint64_t size_bytes) : file_(path, O_WRONLY | O_CREAT)
{
    const auto file = file_.lease();
    const auto size = static_cast<off_t>(size_bytes);
    if (size == 0 ||
        (hook_allows(FileOperation::Allocate, path, size_bytes) && ::fallocate(file->get(), 0, 0, size) == 0)) {
        return;
    }
    const bool cannot_reserve = errno == EOPNOTSUPP || errno == ENOSYS || errno == EINTR;
    if (!cannot_reserve || ::ftruncate(file->get(), size) != 0) {
        fail_system("write", path, errno);
    }
}

void OutputFile::write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const
{
    const auto file = file_.lease();
    for (std::size_t done = 0; done < bytes.size();) {
        auto run = bytes.subspan(done);
        if (const auto detour =
                copy_detour(reinterpret_cast<std::uintptr_t>(run.data()), offset_bytes + done, run.size());
            !detour.empty()) {
            std::copy_n(run.begin(), detour.size(), detour.begin());
            run = detour;
        }
        const ssize_t count =
            hook_allows(FileOperation::Write, file_.path(), run.size())
                ? ::pwrite(file->get(), run.data(), run.size(), static_cast<off_t>(offset_bytes + done))
                : -1;
        if (count > 0) {
            done += count;
        } else if (errno != EINTR) {
            fail_system("write", file_.path(), count == 0 ? ENOSPC : errno);
        }
    }
    constexpr std::size_t long_write_bytes = std::size_t{64} << 10U;
    if (bytes.size() >= long_write_bytes) {
        ::sync_file_range(file->get(), static_cast<off_t>(offset_bytes), std::ssize(bytes), SYNC_FILE_RANGE_WRITE);
    }
}

void OutputFile::close() const
{
    if (const int error = file_.close()) {
        fail_system("write", file_.path(), error);
    }
}

void create_folder(const std::filesystem::path& path)
{
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) {
        fail_system("create the folder", path, error.value());
    }
}

void write_whole_file(const std::filesystem::path& path, std::string_view bytes)
{
    const OutputFile file(path, 0);
    file.write_at(0, bytes_of(bytes));
    file.close();
}

} // namespace shardscope
