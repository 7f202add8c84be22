#pragma once

#include "core/storage/byte_source.hpp"

#include <map>
#include <vector>

namespace shardscope {

/// The central directory of a zip archive, zip64 included. It is parsed here because readers need each member as a
/// range of the file, which zip libraries do not give.
class ZipArchive {
public:
    struct Member {
        std::string name;
        std::uint16_t flags = 0;
        std::uint16_t method = 0;
        /// 0 means not recorded, as torch can be told to write.
        std::uint32_t crc = 0;
        std::uint64_t stored_bytes = 0;
        std::uint64_t size_bytes = 0;
        std::uint64_t header_offset_bytes = 0;

        [[nodiscard]] bool is_compressed() const { return method != 0; }
    };

    static bool has_signature(std::string_view head);

    /// `file` may be a range of a larger one. Throws Corrupt, calling it truncated if the directory is not there.
    explicit ZipArchive(ByteSourcePtr file);

    /// In the directory's order.
    [[nodiscard]] const std::vector<Member>& members() const { return members_; }

    /// Null if there is none.
    [[nodiscard]] const Member* find(std::string_view name) const;

    /// Where the member's stored bytes start in the file. Reads its local header.
    [[nodiscard]] std::uint64_t data_offset_bytes(const Member& member) const;

    /// The member's content, inflated if need be, and checked_by_crc. It may outlive the archive. Tensors that share
    /// a member should share one result, so that its CRC is completed once.
    [[nodiscard]] ByteSourcePtr open(const Member& member) const;

    /// ByteSource::forecast of one of members(), without opening it.
    void forecast(const Member& member, std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const;

private:
    ByteSourcePtr file_;
    std::uint64_t directory_offset_bytes_ = 0;
    std::vector<Member> members_;
    std::map<std::string, std::size_t, std::less<>> positions_;
};

} // namespace shardscope
