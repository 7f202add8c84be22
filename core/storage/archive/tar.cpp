#include "core/storage/archive/tar.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_stream.hpp"

#include <charconv>
#include <filesystem>
#include <numeric>

namespace shardscope {
namespace {

constexpr std::size_t tar_block_bytes = 512;
constexpr std::uint64_t max_extension_bytes = std::uint64_t{1} << 20U;

std::string text_field(std::string_view bytes)
{
    return std::string(bytes.substr(0, bytes.find('\0')));
}

/// Octal, or big-endian binary if the top bit is set, as GNU tar writes sizes from 8 GiB on.
std::uint64_t number_field(std::string_view field)
{
    std::uint64_t number = 0;
    if (field.front() == '\x80') {
        for (const char byte : field.substr(1)) {
            number = number << 8U | static_cast<std::uint8_t>(byte);
        }
    } else {
        field = trim(field);
        std::from_chars(field.data(), field.data() + field.size(), number, 8);
    }
    return number;
}

bool passes_tar_checksum(std::string_view header)
{
    const auto sum = [](std::string_view bytes) {
        return std::accumulate(bytes.begin(), bytes.end(), std::uint64_t{0},
                               [](std::uint64_t total, char byte) { return total + static_cast<std::uint8_t>(byte); });
    };
    const std::string_view field = header.substr(148, 8);
    return sum(header) - sum(field) + sum("        ") == number_field(field);
}

/// Records of the form "LENGTH key=value\n".
void read_pax_records(std::string_view text, std::map<std::string, std::string>& fields)
{
    while (!text.empty()) {
        const std::size_t space = text.find(' ');
        const std::size_t equals = text.find('=');
        const auto size = static_cast<std::size_t>(parse_integer(text.substr(0, space)).value_or(0));
        if (space >= equals || equals >= size - 1 || size == 0 || size > text.size()) {
            fail(ErrorKind::Corrupt, "it is corrupt: an extended tar header is malformed");
        }
        fields[std::string(text.substr(space + 1, equals - space - 1))] = text.substr(equals + 1, size - equals - 2);
        text.remove_prefix(size);
    }
}

std::string normal_member_name(const std::filesystem::path& name)
{
    return name.lexically_normal().relative_path();
}

std::map<std::string, ByteSourcePtr> read_tar_members(const ByteSourcePtr& file)
{
    std::map<std::string, ByteSourcePtr> files;
    std::map<std::string, std::string> links;
    // What the headers so far say of the next member, under the names that pax gives them.
    std::map<std::string, std::string> fields;
    ByteStream stream(*file);
    for (std::size_t count = 0;; ++count) {
        const std::string header(stream.take(tar_block_bytes));
        if (header.find_first_not_of('\0') == std::string::npos) {
            break;
        }
        if (!passes_tar_checksum(header)) {
            fail(Cause::Checksum, "the tar header before byte {} fails its checksum; copy it again", stream.position());
        }
        const char type = header[156];
        const bool is_extension = type == 'x' || type == 'g' || type == 'L' || type == 'K';
        const std::uint64_t size_bytes = !is_extension && fields.contains("size")
                                             ? parse_integer(fields["size"]).value_or(-1)
                                             : number_field(std::string_view(header).substr(124, 12));
        if (count == max_archive_members || (is_extension && size_bytes > max_extension_bytes)) {
            fail(ErrorKind::Unsupported, "it passes the limit of {}, or of {} in a header",
                 count_of(max_archive_members, "member"), format_bytes(max_extension_bytes));
        }
        const std::uint64_t start = stream.position();
        if (type == 'x') {
            read_pax_records(stream.take(size_bytes), fields);
        } else if (type == 'L' || type == 'K') {
            fields[type == 'L' ? "path" : "linkpath"] = text_field(stream.take(size_bytes));
        } else {
            stream.skip(size_bytes);
        }
        stream.skip((tar_block_bytes - size_bytes % tar_block_bytes) % tar_block_bytes);
        if (is_extension) {
            continue;
        }
        const std::string prefix = header[262] == '\0' ? text_field(header.substr(345, 155)) : "";
        fields.try_emplace("path", prefix + '/' + text_field(header.substr(0, 100)));
        fields.try_emplace("linkpath", text_field(header.substr(157, 100)));
        const std::string name = normal_member_name(fields["path"]);
        const auto sparse = fields.lower_bound("GNU.sparse.");
        if (type == 'S' || (sparse != fields.end() && sparse->first.starts_with("GNU.sparse."))) {
            fail(ErrorKind::Unsupported, "its member '{}' is stored as a sparse file; unpack the archive", name);
        }
        if (type == '1' || type == '2') {
            const auto from = type == '1' ? "" : std::filesystem::path(name).parent_path();
            links[name] = normal_member_name(from / fields["linkpath"]);
        } else if (type == '0' || type == '\0' || type == '7') {
            files[name] = byte_range(file, start, size_bytes);
        }
        fields.clear();
    }
    for (const auto& [name, target] : links) {
        if (const auto found = files.find(target); found != files.end()) {
            files[name] = found->second;
        }
    }
    return files;
}

} // namespace

bool has_tar_signature(std::string_view head)
{
    return head.size() >= tar_block_bytes && head.substr(257, 5) == "ustar" &&
           passes_tar_checksum(head.substr(0, tar_block_bytes));
}

std::map<std::string, ByteSourcePtr> read_tar(const ByteSourcePtr& file)
{
    return with_context(file->name(), [&] { return read_tar_members(file); });
}

} // namespace shardscope
