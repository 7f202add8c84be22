#include "core/storage/local/input_file.hpp"

#include "core/storage/files.hpp"
#include "core/storage/local/copy_detour.hpp"
#include "core/storage/local/pooled_file.hpp"
#include "core/storage/mapping.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope {

namespace {

class InputFile final : public ByteSource, public Mappable {
public:
    // The absolute path keeps working if the program changes its folder.
    InputFile(const Location& file, const StoreEntry& entry)
        : name_(file.key()), file_(file.absolute().key(), O_RDONLY), size_bytes_(entry.size_bytes),
          version_(entry.version), identity_(entry.identity)
    {
    }

    [[nodiscard]] Message name() const override { return file_name(name_); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        if (!out.empty()) {
            read_ranges(std::array{RangeRead{offset_bytes, out}});
        }
    }

    void read_ranges(std::span<const RangeRead> reads) const override
    {
        const auto file = lease();
        bool is_whole = true;
        for (const auto& [offset_bytes, out] : reads) {
            require_range(offset_bytes, out.size());
            is_whole = is_whole && fill(*file, offset_bytes, out);
        }
        // After the reads, so that no byte of a later save is ever mixed with an earlier one.
        struct stat now{};
        if (::fstat(file->get(), &now) != 0) {
            fail_system("read", name_, errno);
        }
        if (!is_whole || std::cmp_not_equal(now.st_size, size_bytes_) || version_of(now) != version_ ||
            (now.st_nlink == 0 && !is_still_named())) {
            fail_changed(name());
        }
    }

private:
    /// False if the file ends first.
    [[nodiscard]] bool fill(const Descriptor& file, std::uint64_t offset_bytes, std::span<std::byte> out) const
    {
        while (!out.empty()) {
            const auto detour = copy_detour(offset_bytes, reinterpret_cast<std::uintptr_t>(out.data()), out.size());
            const auto into = detour.empty() ? out : detour;
            const ssize_t count = hook_allows(FileOperation::Read, file_.path(), into.size())
                                      ? ::pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset_bytes))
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
        return out.empty();
    }

    [[nodiscard]] std::optional<FilePlace> place_of(std::uint64_t offset_bytes,
                                                    std::uint64_t /*size_bytes*/) const override
    {
        return FilePlace{file_.path().string(), identity_, version_, offset_bytes};
    }

    /// Some file systems, and files that live only in memory, have no links at all.
    [[nodiscard]] bool is_still_named() const
    {
        const auto entry = examine(file_.path());
        return entry && entry->identity == identity_;
    }

    [[nodiscard]] std::shared_ptr<const Descriptor> lease() const
    {
        try {
            return file_.lease();
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::NotFound) {
                fail_changed(name());
            }
            throw;
        }
    }

    std::string name_;
    PooledFile file_;
    std::uint64_t size_bytes_;
    std::string version_;
    std::string identity_;
};

} // namespace

std::string version_of(const struct stat& status)
{
    return fmt::format("{}.{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

ByteSourcePtr open_local_input(const Location& file, const StoreEntry& entry)
{
    return std::make_shared<InputFile>(file, entry);
}

} // namespace shardscope
