#include "core/formats/codecs/zip_writer.hpp"

#include "core/model/fail.hpp"
#include "core/storage/crc.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace shardscope {
namespace {

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

constexpr U64 alignment_bytes = 64;
/// A field with all its bits set says that the number is in a zip64 record.
constexpr U64 full_16 = UINT16_MAX;
constexpr U64 full_32 = UINT32_MAX;
constexpr U16 plain_version = 20;
constexpr U16 zip64_version = 45;
constexpr U16 zip64_field = 1;

/// Little-endian, each as wide as its type.
template <typename... Numbers>
void put(std::string& out, Numbers... numbers)
{
    (out.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
}

U32 narrow(U64 number)
{
    return std::min(number, full_32);
}

struct Entry {
    std::string_view name;
    U64 header_offset_bytes = 0;
    U64 size_bytes = 0;
    U32 crc = 0;

    [[nodiscard]] bool is_zip64() const { return std::max(header_offset_bytes, size_bytes) >= full_32; }
};

/// The fields that the local header and the directory have in common, and then the name's and the extra field's sizes.
void put_description(std::string& out, const Entry& entry, const std::string& extra)
{
    constexpr U16 utf8_name = 1U << 11U;
    constexpr U16 first_of_1980 = 0x21;
    put(out, entry.is_zip64() ? zip64_version : plain_version, utf8_name, U16{0}, U16{0}, first_of_1980, entry.crc,
        narrow(entry.size_bytes), narrow(entry.size_bytes), static_cast<U16>(entry.name.size()),
        static_cast<U16>(extra.size()));
}

std::string local_header(const Entry& entry)
{
    constexpr U64 fixed_bytes = 30 + 4;
    constexpr U16 padding_field = 0x4246; // "FB", as torch has it.
    std::string extra;
    if (entry.size_bytes >= full_32) {
        put(extra, zip64_field, U16{16}, entry.size_bytes, entry.size_bytes);
    }
    const U16 padding = -(entry.header_offset_bytes + fixed_bytes + entry.name.size() + extra.size()) % alignment_bytes;
    put(extra, padding_field, padding);
    extra.append(padding, 'Z');
    std::string header = "PK\3\4";
    put_description(header, entry, extra);
    header.append(entry.name).append(extra);
    return header;
}

void put_directory_entry(std::string& out, const Entry& entry)
{
    std::string wide;
    if (entry.size_bytes >= full_32) {
        put(wide, entry.size_bytes, entry.size_bytes);
    }
    if (entry.header_offset_bytes >= full_32) {
        put(wide, entry.header_offset_bytes);
    }
    std::string extra;
    if (!wide.empty()) {
        put(extra, zip64_field, static_cast<U16>(wide.size()));
        extra += wide;
    }
    out += "PK\1\2";
    put(out, zip64_version);
    put_description(out, entry, extra);
    put(out, U16{0}, U16{0}, U16{0}, U32{0}, narrow(entry.header_offset_bytes));
    out.append(entry.name).append(extra);
}

/// Appends the end records to a directory that starts at `offset_bytes`.
void close_directory(std::string& directory, U64 members, U64 offset_bytes)
{
    const U64 size_bytes = directory.size();
    if (members >= full_16 || std::max(offset_bytes, size_bytes) >= full_32) {
        directory += "PK\6\6";
        put(directory, U64{44}, zip64_version, zip64_version, U32{0}, U32{0}, members, members, size_bytes,
            offset_bytes);
        directory += "PK\6\7";
        put(directory, U32{0}, offset_bytes + size_bytes, U32{1});
    }
    const U16 count = std::min(members, full_16);
    directory += "PK\5\6";
    put(directory, U16{0}, U16{0}, count, count, narrow(size_bytes), narrow(offset_bytes), U16{0});
}

/// The range of members that are written when `member` is full. Those without holes go with the one before them, or
/// with the first.
std::pair<std::size_t, std::size_t> written_with(std::span<const std::size_t> open, std::size_t member,
                                                 std::size_t members)
{
    const auto next = std::ranges::upper_bound(open, member);
    return {member == open.front() ? 0 : member, next != open.end() ? *next : members};
}

} // namespace

void add_to_crc(std::uint32_t& crc, std::uint64_t total_bytes, std::uint64_t offset_bytes,
                std::span<const std::byte> bytes)
{
    // A CRC is linear: that of the whole is the sum of those of its runs, each shifted by what follows the run.
    const U64 following_bytes = total_bytes - offset_bytes - bytes.size();
    std::atomic_ref(crc) ^= combine_crcs(CrcKind::Crc32, crc_of(CrcKind::Crc32, bytes), 0, following_bytes);
}

ZipLayout::ZipLayout(std::vector<Member> members) : members_(std::move(members))
{
    std::string directory;
    places_.reserve(members_.size());
    for (const Member& member : members_) {
        if (member.name.size() > full_16) {
            fail(ErrorKind::Unsupported, "the name '{}…' passes a zip archive's limit of {} bytes; use {}",
                 member.name.substr(0, 60), full_16, remedy("rename"));
        }
        Entry entry{member.name, size_bytes_};
        for (const Part& part : member.parts) {
            entry.size_bytes += part.known.size() + part.hole_bytes;
        }
        places_.push_back({entry.header_offset_bytes, entry.size_bytes, hole_offsets_.size()});
        put_directory_entry(directory, entry);
        size_bytes_ += local_header(entry).size();
        for (const Part& part : member.parts) {
            hole_offsets_.push_back(size_bytes_ + part.known.size());
            size_bytes_ += part.known.size() + part.hole_bytes;
            places_.back().hole_bytes += part.hole_bytes;
        }
        if (places_.back().hole_bytes > 0) {
            open_members_.push_back(places_.size() - 1);
        }
    }
    directory_offset_bytes_ = size_bytes_;
    close_directory(directory, members_.size(), size_bytes_);
    size_bytes_ += directory.size();
}

ZipWriter::ZipWriter(std::shared_ptr<const ZipLayout> layout, std::uint64_t offset_bytes)
    : layout_(std::move(layout)), offset_bytes_(offset_bytes), holes_(layout_->hole_offsets_.size()),
      open_members_(layout_->open_members_.size())
{
}

void ZipWriter::write(const OutputFile& file, std::size_t member, std::size_t part, std::uint64_t offset_bytes,
                      std::span<const std::byte> bytes)
{
    const ZipLayout::Place& place = layout_->places_[member];
    const std::size_t hole = place.first_hole + part;
    add_to_crc(holes_[hole].crc, layout_->members_[member].parts[part].hole_bytes, offset_bytes, bytes);
    file.write_at(offset_bytes_ + layout_->hole_offsets_[hole] + offset_bytes, bytes);
    const std::uint64_t filled_bytes = std::atomic_ref(holes_[place.first_hole].filled_bytes) += bytes.size();
    if (bytes.empty() || filled_bytes != place.hole_bytes) {
        return;
    }
    const bool is_last = --std::atomic_ref(open_members_) == 0;
    const auto [first, end] = written_with(layout_->open_members_, member, layout_->members_.size());
    write_members(file, first, end, is_last);
    if (is_last) {
        has_directory_ = true;
    }
}

std::uint32_t ZipWriter::crc_of_member(std::size_t member) const
{
    U32 crc = 0;
    std::size_t hole = layout_->places_[member].first_hole;
    for (const ZipLayout::Part& part : layout_->members_[member].parts) {
        crc = crc_of(CrcKind::Crc32, bytes_of(part.known), crc);
        crc = combine_crcs(CrcKind::Crc32, crc, holes_[hole].crc, part.hole_bytes);
        ++hole;
    }
    return crc;
}

void ZipWriter::write_members(const OutputFile& file, std::size_t first, std::size_t end, bool adds_directory) const
{
    const auto entry_of = [&](std::size_t i) {
        const ZipLayout::Place& place = layout_->places_[i];
        return Entry{layout_->members_[i].name, place.header_offset_bytes, place.size_bytes, crc_of_member(i)};
    };
    std::string pending;
    U64 pending_offset_bytes = first < end ? layout_->places_[first].header_offset_bytes : 0;
    const auto move_to = [&](U64 offset_bytes) {
        if (offset_bytes != pending_offset_bytes + pending.size()) {
            file.write_at(offset_bytes_ + pending_offset_bytes, bytes_of(pending));
            pending_offset_bytes = offset_bytes;
            pending.clear();
        }
    };
    for (std::size_t i = first; i < end; ++i) {
        pending += local_header(entry_of(i));
        for (const ZipLayout::Part& part : layout_->members_[i].parts) {
            pending += part.known;
            move_to(pending_offset_bytes + pending.size() + part.hole_bytes);
        }
    }
    if (adds_directory) {
        std::string directory;
        for (std::size_t i = 0; i < layout_->members_.size(); ++i) {
            put_directory_entry(directory, entry_of(i));
        }
        close_directory(directory, layout_->members_.size(), layout_->directory_offset_bytes_);
        move_to(layout_->directory_offset_bytes_);
        pending += directory;
    }
    file.write_at(offset_bytes_ + pending_offset_bytes, bytes_of(pending));
}

void ZipWriter::finish(const OutputFile& file)
{
    if (std::exchange(has_directory_, true)) {
        return;
    }
    const std::vector<std::size_t>& open = layout_->open_members_;
    for (const std::size_t member : open) {
        if (const ZipLayout::Place& place = layout_->places_[member];
            holes_[place.first_hole].filled_bytes != place.hole_bytes) {
            const auto [first, end] = written_with(open, member, layout_->members_.size());
            write_members(file, first, end, false);
        }
    }
    write_members(file, 0, open.empty() ? layout_->members_.size() : 0, true);
}

} // namespace shardscope
