#pragma once

#include "core/formats/source.hpp"
#include "core/storage/byte_source.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

/// What was pointed at, examined once for all the readers.
struct Probe {
    /// With no trailing slash.
    Location path;
    /// Null for a folder.
    ByteSourcePtr file;
    /// A file's first few KiB.
    std::string head;
    /// A folder's entries, in natural order.
    std::vector<std::string> names;

    /// Throws NotFound if nothing is there, and Corrupt for a Git LFS pointer.
    static Probe of(const Location& path);

    [[nodiscard]] bool is_folder() const { return file == nullptr; }
    [[nodiscard]] bool holds(std::string_view name) const;
};

} // namespace shardscope
