#include "core/formats/safetensors/header.hpp"

#include "core/formats/codecs/packed_bits.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <cstring>

namespace shardscope::safetensors {
namespace {

constexpr std::size_t length_bytes = 8;

constexpr auto codes = std::to_array<std::pair<std::string_view, DType>>({
    {"BOOL", DType::Bool},
    {"U8", DType::UInt8},
    {"I8", DType::Int8},
    {"U16", DType::UInt16},
    {"I16", DType::Int16},
    {"U32", DType::UInt32},
    {"I32", DType::Int32},
    {"U64", DType::UInt64},
    {"I64", DType::Int64},
    {"F16", DType::Float16},
    {"BF16", DType::BFloat16},
    {"F32", DType::Float32},
    {"F64", DType::Float64},
    {"C64", DType::Complex64},
    {"F8_E4M3", DType::Float8E4M3Fn},
    {"F8_E5M2", DType::Float8E5M2},
    {"F8_E4M3FNUZ", DType::Float8E4M3Fnuz},
    {"F8_E5M2FNUZ", DType::Float8E5M2Fnuz},
    {"F8_E8M0", DType::Float8E8M0Fnu},
    {"F4", DType::Float4E2M1Fn},
});

struct Extent {
    std::uint64_t begin;
    std::uint64_t end;
    std::size_t entry;
};

Entry entry_from(const std::string& name, const Json& json, const ByteSourcePtr& file, const Extent& extent)
{
    const auto& code = json.at("dtype").get_ref<const std::string&>();
    const std::uint64_t size = extent.end - extent.begin;
    Entry entry{name, {}, {file, extent.begin}};
    const auto* const known = std::ranges::find(codes, code, &decltype(codes)::value_type::first);
    if (known == codes.end()) {
        entry.leaf = {.kind = LeafKind::Opaque,
                      .type = TensorType{DType::UInt8, {static_cast<std::int64_t>(size)}},
                      .opaque_type = code,
                      .opaque_shape = json_integers(json.at("shape"))};
    } else {
        entry.leaf.type = {known->second, json_integers(json.at("shape"))};
    }
    const TensorType& type = *entry.leaf.type;
    validate(type);
    const std::uint64_t needed_bits = element_count(type.shape) * width_bits(type.dtype);
    if (needed_bits % 8 != 0 || size != needed_bits / 8) {
        mark_damaged(entry.leaf, say("{} gives it {} bytes, but {} needs {}", file->name(), size, describe(type),
                                     (needed_bits + 7) / 8));
    } else if (extent.end > file->size_bytes()) {
        mark_damaged(
            entry.leaf,
            say(Cause::Truncated,
                "{} is truncated: the tensor ends at byte {}, but the file has only {}; copy or download it again",
                file->name(), extent.end, file->size_bytes()));
    }
    if (type.dtype == DType::Float4E2M1Fn) {
        entry.chunk = {unpacked(byte_range(file, extent.begin, size), 4)};
    }
    return entry;
}

/// The format has no checksum, so ranges that do not tile the data are the one sign of a damaged header.
void check_tiling(std::vector<Extent>& extents, std::uint64_t data_begin, const ByteSource& file, Header& header)
{
    std::erase_if(extents, [](const Extent& extent) { return extent.begin == extent.end; });
    std::ranges::sort(extents, {}, &Extent::begin);
    Extent furthest{0, data_begin, 0};
    std::uint64_t unused_bytes = 0;
    for (const Extent& extent : extents) {
        if (extent.begin < furthest.end) {
            Entry& first = header.entries[furthest.entry];
            Entry& second = header.entries[extent.entry];
            const Message why = say("{} gives the same bytes to '{}' and '{}'", file.name(), first.name, second.name);
            mark_damaged(first.leaf, why);
            mark_damaged(second.leaf, why);
        } else {
            unused_bytes += extent.begin - furthest.end;
        }
        furthest = extent.end > furthest.end ? extent : furthest;
    }
    unused_bytes += file.size_bytes() - std::min(furthest.end, file.size_bytes());
    if (unused_bytes > 0) {
        header.faults.push_back(say(Cause::Malformed,
                                    "{} has {} that no tensor uses, so the safetensors library will refuse it",
                                    file.name(), count_of(unused_bytes, "byte")));
    }
}

void read_members(const std::string& text, const ByteSourcePtr& file, Header& header)
{
    const Json json = parse_json(text);
    const auto names = json_keys_in_order(text);
    if (names.size() != json.size()) {
        fail(ErrorKind::Corrupt, "its header names a tensor twice");
    }
    const std::uint64_t data_begin = length_bytes + text.size();
    std::vector<Extent> extents;
    for (const std::string& name : names) {
        const Json& member = json.at(name);
        if (name == "__metadata__") {
            for (const auto& [key, value] : member.items()) {
                header.metadata.emplace_back(key, value.is_string() ? value.get<std::string>() : value.dump());
            }
            continue;
        }
        with_context("'" + name + "'", [&] {
            const auto offsets = json_integers(member.at("data_offsets"));
            if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) {
                fail(ErrorKind::Corrupt, "its data_offsets {} are not a range", describe(offsets));
            }
            extents.push_back({data_begin + offsets[0], data_begin + offsets[1], header.entries.size()});
            header.entries.push_back(entry_from(name, member, file, extents.back()));
        });
    }
    check_tiling(extents, data_begin, *file, header);
}

} // namespace

bool has_signature(std::string_view head)
{
    // The high half of the header's length is zero, which no text has.
    return head.size() > length_bytes && head.substr(4, 4) == std::string_view("\0\0\0\0", 4) &&
           trim(head.substr(length_bytes)).starts_with('{');
}

Header read_header(const ByteSourcePtr& file)
{
    reject_lfs_pointer(*file);
    std::uint64_t size = 0;
    file->read_at(0, std::as_writable_bytes(std::span(&size, 1)));
    if (size > max_header_bytes) {
        fail(ErrorKind::Unsupported, "{}: its header claims {}, which passes the safetensors limit of 100 MB",
             file->name(), format_bytes(size));
    }
    const std::string text = file->read_string(length_bytes, size);
    Header header{.digest = digest_of(bytes_of(text))};
    interpret_json(file->name(), [&] { read_members(text, file, header); });
    return header;
}

std::optional<std::string_view> code_of(DType dtype)
{
    const auto* const known = std::ranges::find(codes, dtype, &decltype(codes)::value_type::second);
    return known == codes.end() ? std::nullopt : std::optional(known->first);
}

} // namespace shardscope::safetensors
