#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

/// The thin layer over system calls, and the seam through which tests watch and fail them.
namespace shardscope {

enum class FileOperation : std::uint8_t { Examine, Open, Read, Allocate, Write, Sync, Rename, RenameWithFlags };

/// Called, from any thread, before each operation; a result other than 0 is the errno with which it then fails.
using FileHook = std::function<int(FileOperation, const std::filesystem::path&, std::uint64_t size_bytes)>;

/// Only while no other thread uses files. An empty hook removes it.
void set_file_hook(FileHook hook);

/// False, with errno set, if the hook fails the operation.
bool hook_allows(FileOperation operation, const std::filesystem::path& path, std::uint64_t size_bytes = 0);

/// Throws "cannot `action` `path`: cause", with a next step for the usual causes.
[[noreturn]] void fail_system(std::string_view action, const std::filesystem::path& path, int error_number);

/// Owns a file descriptor.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept;
    ~Descriptor();

    [[nodiscard]] int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }
    explicit operator bool() const { return number_ >= 0; }

private:
    int number_;
};

/// Throws as fail_system does.
Descriptor open_descriptor(const std::filesystem::path& path, int flags);

/// Makes a file's bytes, or a folder's entries, durable.
void sync_path(const std::filesystem::path& path);

void rename_path(const std::filesystem::path& from, const std::filesystem::path& to);

/// Whether anything has that name, even a broken link.
bool is_present(const std::filesystem::path& path);

/// The highest of the absolute `path` and its parents that is not there, or else `path`.
std::filesystem::path first_absent(std::filesystem::path path);

/// Visits `path` and all that is in it, a folder after its entries.
void for_each_under(const std::filesystem::path& path, const std::function<void(const std::filesystem::path&)>& visit);

} // namespace shardscope
