#include "core/storage/input_file.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/copy_detour.hpp"
#include "core/storage/pooled_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

class InputFile final : public ByteSource {
public:
    // The absolute path keeps working if the program changes its folder.
    InputFile(const fs::path& path, const struct stat& status)
        : name_(path), file_(fs::absolute(path), O_RDONLY), seen_(status)
    {
    }

    [[nodiscard]] std::string name() const override { return name_; }
    [[nodiscard]] std::uint64_t size_bytes() const override { return seen_.st_size; }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        if (out.empty()) {
            return;
        }
        const auto file = file_.lease();
        while (!out.empty()) {
            const auto detour = copy_detour(offset_bytes, reinterpret_cast<std::uintptr_t>(out.data()), out.size());
            const auto into = detour.empty() ? out : detour;
            const ssize_t count = hook_allows(FileOperation::Read, file_.path(), into.size())
                                      ? ::pread(file->get(), into.data(), into.size(), static_cast<off_t>(offset_bytes))
                                      : -1;
            if (count == 0) {
                break;
            }
            if (count > 0) {
                std::copy_n(detour.begin(), detour.empty() ? 0 : count, out.begin());
                out = out.subspan(count);
                offset_bytes += count;
            } else if (errno != EINTR) {
                fail_system("read", name_, errno);
            }
        }
        // After the read, so that no byte of a later save is ever mixed with an earlier one.
        struct stat now{};
        if (::fstat(file->get(), &now) != 0) {
            fail_system("read", name_, errno);
        }
        if (!out.empty() || (now.st_nlink == 0 && seen_.st_nlink != 0) || now.st_size != seen_.st_size ||
            now.st_mtim.tv_sec != seen_.st_mtim.tv_sec || now.st_mtim.tv_nsec != seen_.st_mtim.tv_nsec) {
            fail(ErrorKind::Corrupt, "{} has changed or gone since the checkpoint was opened; open it again", name_);
        }
    }

private:
    std::string name_;
    PooledFile file_;
    struct stat seen_;
};

} // namespace

ByteSourcePtr open_input(const fs::path& file)
{
    struct stat status{};
    if (::stat(file.c_str(), &status) != 0) {
        if (errno == ENOENT) {
            fail(ErrorKind::NotFound, "{} is missing; copy or download it again", file.string());
        }
        fail_system("open", file, errno);
    }
    if (!S_ISREG(status.st_mode)) {
        fail(ErrorKind::Corrupt, "{} is not an ordinary file", file.string());
    }
    return std::make_shared<InputFile>(file, status);
}

fs::path member_path(const fs::path& folder, std::string_view name)
{
    if (name.empty() || name.starts_with('/') || name.find('\0') != std::string_view::npos ||
        std::ranges::count(split(name, '/'), "..") > 0) {
        fail(ErrorKind::Corrupt, "{}: it names the file '{}', which is not inside the checkpoint's folder",
             folder.string(), name);
    }
    return folder / name;
}

std::vector<std::string> list_folder(const fs::path& folder)
{
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    if (error) {
        fail_system("list", folder, error.value());
    }
    std::ranges::sort(names, natural_less);
    return names;
}

bool is_file(const fs::path& path)
{
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path)
{
    std::error_code ignored;
    return fs::is_directory(path, ignored);
}

fs::path folder_of(const fs::path& file)
{
    return file.has_parent_path() ? file.parent_path() : ".";
}

void reject_lfs_pointer(const ByteSource& file)
{
    constexpr std::string_view start = "version https://git-lfs.github.com/spec/";
    constexpr std::uint64_t longest = 1024;
    if (file.size_bytes() <= longest && file.read_string(0, file.size_bytes()).starts_with(start)) {
        fail(ErrorKind::Corrupt, "{} is a Git LFS pointer, not the data; run 'git lfs pull' in its repository",
             file.name());
    }
}

} // namespace shardscope
