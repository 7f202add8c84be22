#include "core/storage/archive/zip.hpp"

#include "core/model/fail.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"
#include "core/storage/decompress.hpp"
#include "core/storage/read_ahead.hpp"

namespace shardscope {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view central_signature = "PK\1\2";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view zip64_end_signature = "PK\6\6";
constexpr std::string_view zip64_locator_signature = "PK\6\7";

constexpr std::size_t local_header_bytes = 30;
constexpr std::size_t end_record_bytes = 22;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::size_t zip64_end_bytes = 56;
constexpr std::uint64_t max_directory_bytes = std::uint64_t{1} << 30U;
constexpr std::uint32_t overflowed = 0xFFFFFFFF;
constexpr std::uint16_t deflate_method = 8;

struct Directory {
    std::uint64_t members;
    std::uint64_t size_bytes;
    std::uint64_t offset_bytes;
};

/// The end record is last but for a comment, which is nearly always empty.
std::pair<std::string, std::size_t> read_end(const ByteSource& file)
{
    for (const std::uint64_t longest_comment : {0, 0xFFFF}) {
        const std::uint64_t size =
            std::min(file.size_bytes(), zip64_locator_bytes + end_record_bytes + longest_comment);
        std::string tail = file.read_string(file.size_bytes() - size, size);
        for (auto at = tail.rfind(end_signature); at != std::string::npos;
             at = at == 0 ? std::string::npos : tail.rfind(end_signature, at - 1)) {
            if (at + end_record_bytes <= tail.size() &&
                at + end_record_bytes +
                        ByteCursor(std::string_view(tail).substr(at + 20), "").number<std::uint16_t>() ==
                    tail.size()) {
                return {std::move(tail), at};
            }
        }
    }
    fail(Cause::Truncated, "{} is truncated: the zip directory at its end is not there; copy or download it again",
         file.name());
}

Directory find_directory(const ByteSource& file, const Message& name)
{
    const auto [tail, at] = read_end(file);
    if (at >= zip64_locator_bytes &&
        std::string_view(tail).substr(at - zip64_locator_bytes).starts_with(zip64_locator_signature)) {
        const auto offset = ByteCursor(std::string_view(tail).substr(at - 12), name).number<std::uint64_t>();
        const std::string record = file.read_string(offset, zip64_end_bytes);
        if (!record.starts_with(zip64_end_signature)) {
            fail(ErrorKind::Corrupt, "{} is corrupt: its zip64 end record is not where it should be", name);
        }
        ByteCursor fields(std::string_view(record).substr(32), name);
        return {fields.number<std::uint64_t>(), fields.number<std::uint64_t>(), fields.number<std::uint64_t>()};
    }
    ByteCursor fields(std::string_view(tail).substr(at + 10), name);
    return {fields.number<std::uint16_t>(), fields.number<std::uint32_t>(), fields.number<std::uint32_t>()};
}

/// The zip64 extra field holds only the fields that overflowed, in this order.
void widen(ZipArchive::Member& member, ByteCursor extras, const Message& name)
{
    while (extras.rest().size() >= 4) {
        const auto id = extras.number<std::uint16_t>();
        ByteCursor field(extras.take(extras.number<std::uint16_t>()), name);
        for (std::uint64_t* value : {&member.size_bytes, &member.stored_bytes, &member.header_offset_bytes}) {
            if (id == 1 && *value == overflowed) {
                *value = field.number<std::uint64_t>();
            }
        }
    }
}

ZipArchive::Member read_member(ByteCursor& directory, const Message& name)
{
    if (directory.take(4) != central_signature) {
        fail(ErrorKind::Corrupt, "{} is corrupt: its zip directory is malformed; copy it again", name);
    }
    ZipArchive::Member member;
    directory.take(4);
    member.flags = directory.number<std::uint16_t>();
    member.method = directory.number<std::uint16_t>();
    directory.take(4);
    member.crc = directory.number<std::uint32_t>();
    member.stored_bytes = directory.number<std::uint32_t>();
    member.size_bytes = directory.number<std::uint32_t>();
    const auto name_bytes = directory.number<std::uint16_t>();
    const auto extra_bytes = directory.number<std::uint16_t>();
    const auto comment_bytes = directory.number<std::uint16_t>();
    directory.take(8);
    member.header_offset_bytes = directory.number<std::uint32_t>();
    member.name = directory.take(name_bytes);
    widen(member, {directory.take(extra_bytes), name}, name);
    directory.take(comment_bytes);
    return member;
}

} // namespace

bool ZipArchive::has_signature(std::string_view head)
{
    return head.starts_with(local_signature) || head.starts_with(end_signature);
}

ZipArchive::ZipArchive(ByteSourcePtr file) : file_(std::move(file))
{
    const Message name = file_->name();
    const Directory directory = find_directory(*file_, name);
    directory_offset_bytes_ = directory.offset_bytes;
    const std::string bytes =
        read_all(*byte_range(file_, directory.offset_bytes, directory.size_bytes), max_directory_bytes);
    for (ByteCursor cursor(bytes, name); !cursor.rest().empty();) {
        const Member& member = members_.emplace_back(read_member(cursor, name));
        if (!positions_.emplace(member.name, members_.size() - 1).second) {
            fail(ErrorKind::Corrupt, "{} is corrupt: it has two members named '{}'", name, member.name);
        }
    }
    // Without zip64, the count wraps at 16 bits.
    if (members_.size() != directory.members && members_.size() % 0x10000 != directory.members) {
        fail(ErrorKind::Corrupt, "{} is corrupt: its zip directory lists {} members, but should list {}", name,
             members_.size(), directory.members);
    }
}

const ZipArchive::Member* ZipArchive::find(std::string_view name) const
{
    const auto found = positions_.find(name);
    return found == positions_.end() ? nullptr : &members_[found->second];
}

std::uint64_t ZipArchive::data_offset_bytes(const Member& member) const
{
    const std::string header = file_->read_string(member.header_offset_bytes, local_header_bytes + member.name.size());
    ByteCursor lengths(std::string_view(header).substr(26), member.name);
    if (!header.starts_with(local_signature) || lengths.number<std::uint16_t>() != member.name.size() ||
        !header.ends_with(member.name)) {
        fail(ErrorKind::Corrupt, "{} is corrupt: the member '{}' is not where the zip directory says; copy it again",
             file_->name(), member.name);
    }
    return member.header_offset_bytes + header.size() + lengths.number<std::uint16_t>();
}

void ZipArchive::forecast(const Member& member, std::uint64_t offset_bytes, std::uint64_t size_bytes,
                          ReadForecast& out) const
{
    const std::uint64_t end =
        &member == &members_.back() ? directory_offset_bytes_ : (&member + 1)->header_offset_bytes;
    if (!member.is_compressed() && end > member.header_offset_bytes) {
        forecast_enveloped(*byte_range(file_, member.header_offset_bytes, end - member.header_offset_bytes),
                           member.stored_bytes, offset_bytes, size_bytes, out);
    }
}

ByteSourcePtr ZipArchive::open(const Member& member) const
{
    if ((member.flags & 1U) != 0 || (member.is_compressed() && member.method != deflate_method)) {
        fail(ErrorKind::Unsupported, "{}: the member '{}' is {}; repack it as stored or deflated", file_->name(),
             member.name,
             (member.flags & 1U) != 0 ? "encrypted" : fmt::format("compressed with zip method {}", member.method));
    }
    // Deflate cannot pack more than 1032 bytes into one.
    if (member.is_compressed() ? member.size_bytes / 1032 > member.stored_bytes
                               : member.size_bytes != member.stored_bytes) {
        fail(ErrorKind::Corrupt, "{} is corrupt: the member '{}' cannot hold {} bytes in {}", file_->name(),
             member.name, member.size_bytes, member.stored_bytes);
    }
    const std::uint64_t offset_bytes = data_offset_bytes(member);
    if (member.stored_bytes > file_->size_bytes() - std::min(offset_bytes, file_->size_bytes())) {
        fail(Cause::Truncated, "{} is truncated: the member '{}' runs past its end; copy it again", file_->name(),
             member.name);
    }
    ByteSourcePtr bytes = byte_range(file_, offset_bytes, member.stored_bytes);
    if (member.is_compressed()) {
        bytes = decompressed(std::move(bytes), Compression::Deflate, member.size_bytes);
    }
    return member.crc == 0 ? bytes
                           : checked_by_crc(std::move(bytes), CrcKind::Crc32, member.crc,
                                            fmt::format("the member '{}'", member.name));
}

} // namespace shardscope
