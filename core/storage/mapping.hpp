#pragma once

#include "core/storage/byte_source.hpp"

#include <optional>

namespace shardscope {

/// A place in a local file, and what that file was when it was opened.
struct FilePlace {
    std::string path;
    std::string identity;
    std::string version;
    std::uint64_t offset_bytes = 0;
};

/// For a ByteSource whose bytes may lie in a local file as they are.
class Mappable {
public:
    virtual ~Mappable() = default;
    /// As place_in_file, for a range that lies within the source.
    [[nodiscard]] virtual std::optional<FilePlace> place_of(std::uint64_t offset_bytes,
                                                            std::uint64_t size_bytes) const = 0;
};

/// Where that range of `source` begins, if all of it lies in a local file as it is. No checksum is checked.
std::optional<FilePlace> place_in_file(const ByteSource& source, std::uint64_t offset_bytes, std::uint64_t size_bytes);

/// A mapping whose pages are copied when they are written to. Null if the file has changed or cannot be mapped.
std::shared_ptr<std::byte> map_privately(const FilePlace& place, std::uint64_t size_bytes);

} // namespace shardscope
