#pragma once

#include "core/storage/output_file.hpp"

#include <memory>
#include <string>
#include <vector>

namespace shardscope {

/// Takes the CRC-32 of `total_bytes` that come in any order, on any thread, and keeps nothing else: `crc` starts as 0,
/// and is right once each byte has been added once.
void add_to_crc(std::uint32_t& crc, std::uint64_t total_bytes, std::uint64_t offset_bytes,
                std::span<const std::byte> bytes);

/// Where everything lies in a zip archive of stored members, each starting at a multiple of 64 bytes.
class ZipLayout {
public:
    /// Bytes that are known now, and then a hole for some that will come later.
    struct Part {
        std::string known;
        std::uint64_t hole_bytes = 0;
    };

    struct Member {
        /// UTF-8.
        std::string name;
        std::vector<Part> parts;
    };

    /// Throws Unsupported for a name that is too long.
    explicit ZipLayout(std::vector<Member> members);

    [[nodiscard]] std::uint64_t size_bytes() const { return size_bytes_; }

private:
    friend class ZipWriter;

    struct Place {
        std::uint64_t header_offset_bytes = 0;
        std::uint64_t size_bytes = 0;
        std::size_t first_hole = 0;
        /// Of all its holes.
        std::uint64_t hole_bytes = 0;
    };

    std::vector<Member> members_;
    std::vector<Place> places_;
    std::vector<std::uint64_t> hole_offsets_;
    /// The members that have a hole.
    std::vector<std::size_t> open_members_;
    std::uint64_t directory_offset_bytes_ = 0;
    std::uint64_t size_bytes_ = 0;
};

/// Writes one archive, from `offset_bytes` of a file on. Archives that differ only in their holes can share a layout.
/// Each header is written as soon as its member is full, since an upload must hold the bytes around it until then.
class ZipWriter {
public:
    explicit ZipWriter(std::shared_ptr<const ZipLayout> layout, std::uint64_t offset_bytes = 0);

    [[nodiscard]] std::uint64_t offset_bytes() const { return offset_bytes_; }
    [[nodiscard]] std::uint64_t size_bytes() const { return layout_->size_bytes(); }

    /// Fills some of a part's hole. Safe to call from several threads; each byte must come once.
    void write(const OutputFile& file, std::size_t member, std::size_t part, std::uint64_t offset_bytes,
               std::span<const std::byte> bytes);

    /// Whether every hole is filled. Not while another thread writes.
    [[nodiscard]] bool is_full() const { return open_members_ == 0; }

    /// Writes all that is not a hole and has not been written yet.
    void finish(const OutputFile& file);

private:
    struct Hole {
        std::uint32_t crc = 0;
        /// In the first hole of a member, how much of all its holes has come.
        std::uint64_t filled_bytes = 0;
    };

    [[nodiscard]] std::uint32_t crc_of_member(std::size_t member) const;
    /// Writes all but the holes of the members from `first` to before `end`.
    void write_members(const OutputFile& file, std::size_t first, std::size_t end, bool adds_directory) const;

    std::shared_ptr<const ZipLayout> layout_;
    std::uint64_t offset_bytes_;
    std::vector<Hole> holes_;
    std::size_t open_members_;
    bool has_directory_ = false;
};

} // namespace shardscope
