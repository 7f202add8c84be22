#pragma once

#include "core/storage/location.hpp"

#include <hdf5.h>

#include <mutex>
#include <span>
#include <string>
#include <utility>

/// The HDF5 C library, with ownership and errors.
namespace shardscope::hdf5 {

/// Hold this around every use of the library, from the opening of a file to its closing.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library();

/// Throws the library's last error: Io with the system's cause if there was one, else Corrupt.
[[noreturn]] void fail_library();

template <typename Result>
Result check(Result result)
{
    if (result < 0) {
        fail_library();
    }
    return result;
}

/// Owns an identifier of any kind.
class Handle {
public:
    Handle() = default;
    /// Takes the result of the call that made it, and throws if that failed.
    explicit Handle(hid_t id) : id_(check(id)) {}
    Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
    Handle& operator=(Handle&& other) noexcept;
    ~Handle();

    operator hid_t() const { return id_; } // NOLINT(*-explicit-*): so that it can be passed to the C functions

    /// For a file that was written, whose closing can fail.
    void close();

private:
    hid_t id_ = H5I_INVALID_HID;
};

/// File access properties with no file lock, which cluster file systems often lack.
Handle file_access();

/// A scalar dataspace for no dimensions.
Handle dataspace(std::span<const std::int64_t> shape);

void select_box(hid_t space, H5S_seloper_t operation, std::span<const std::int64_t> offset,
                std::span<const std::int64_t> shape);

/// Link creation properties for UTF-8 names.
Handle utf8_links();

void set_attribute(hid_t object, const char* name, std::string_view text);

} // namespace shardscope::hdf5
