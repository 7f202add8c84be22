#pragma once

#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/box.hpp"

/// Opening what no checksum has vouched for. Only for the child process of an IsolatedReader.
namespace shardscope::hdf5 {

/// An open HDF5 file that loads no plugin.
class Input {
public:
    /// `size_bytes` from `offset_bytes` on, or the whole file if that is 0.
    Input(const std::string& path, std::uint64_t offset_bytes, std::uint64_t size_bytes);
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;
    ~Input();

    [[nodiscard]] hid_t id() const { return file_; }

private:
    std::span<std::byte> mapping_;
    Handle file_;
};

/// Link or dataset access properties under which external links fail.
Handle local_access(hid_t property_class);

/// Throws Unsupported if the data is in other files or needs a filter that the library lacks.
void require_readable(hid_t creation_properties);

/// The shape of a dataspace. Throws if even a tensor of single bytes could not have it.
Shape shape_of(hid_t space);

} // namespace shardscope::hdf5
