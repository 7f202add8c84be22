#include "core/formats/safetensors/header.hpp"

#include "core/formats/codecs/packed_bits.hpp"
#include "core/formats/safetensors/plain_header.hpp"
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

Entry entry_from(std::string_view name, std::string_view code, Shape shape, const ByteSourcePtr& file,
                 const Extent& extent)
{
    const std::uint64_t size = extent.end - extent.begin;
    Entry entry{std::string(name), {}, {file, extent.begin}};
    const auto* const known = std::ranges::find(codes, code, &decltype(codes)::value_type::first);
    if (known == codes.end()) {
        entry.leaf = {.kind = LeafKind::Opaque,
                      .type = TensorType{DType::UInt8, {static_cast<std::int64_t>(size)}},
                      .opaque_type = std::string(code),
                      .opaque_shape = std::move(shape)};
    } else {
        entry.leaf.type = {known->second, std::move(shape)};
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

class MemberReader {
public:
    MemberReader(std::string_view text, const ByteSourcePtr& file, Header& header)
        : text_(text), file_(file), header_(header), data_begin_(length_bytes + text.size())
    {
    }

    void read()
    {
        if (auto members = plain_members(text_)) {
            read_plain(*members);
        } else {
            read_any();
        }
        check_tiling(extents_, data_begin_, *file_, header_);
    }

private:
    void read_plain(std::vector<PlainMember>& members)
    {
        std::vector<std::string_view> names(members.size());
        std::ranges::transform(members, names.begin(), &PlainMember::name);
        std::ranges::sort(names);
        require_distinct(std::ranges::adjacent_find(names) == names.end());
        header_.entries.reserve(members.size());
        for (PlainMember& member : members) {
            if (member.name == metadata_key) {
                add_metadata(parse_json(member.text));
                continue;
            }
            with_context(fmt::format("'{}'", member.name), [&] {
                const Extent extent = add_extent(member.data_offsets);
                header_.entries.push_back(
                    entry_from(member.name, member.dtype, std::move(member.shape), file_, extent));
            });
        }
    }

    void read_any()
    {
        const Json json = parse_json(text_);
        const auto names = json_keys_in_order(text_);
        require_distinct(names.size() == json.size());
        for (const std::string& name : names) {
            const Json& member = json.at(name);
            if (name == metadata_key) {
                add_metadata(member);
                continue;
            }
            with_context(fmt::format("'{}'", name), [&] {
                const Extent extent = add_extent(json_integers(member.at("data_offsets")));
                const auto& code = member.at("dtype").get_ref<const std::string&>();
                header_.entries.push_back(entry_from(name, code, json_integers(member.at("shape")), file_, extent));
            });
        }
    }

    static void require_distinct(bool are_distinct)
    {
        if (!are_distinct) {
            fail(ErrorKind::Corrupt, "its header names a tensor twice");
        }
    }

    void add_metadata(const Json& metadata)
    {
        for (const auto& [key, value] : metadata.items()) {
            header_.metadata.emplace_back(key, value.is_string() ? value.get<std::string>() : value.dump());
        }
    }

    /// For the entry that comes next.
    Extent add_extent(const Shape& offsets)
    {
        if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) {
            fail(ErrorKind::Corrupt, "its data_offsets {} are not a range", describe(offsets));
        }
        extents_.push_back({data_begin_ + offsets[0], data_begin_ + offsets[1], header_.entries.size()});
        return extents_.back();
    }

    std::string_view text_;
    const ByteSourcePtr& file_;
    Header& header_;
    std::uint64_t data_begin_;
    std::vector<Extent> extents_;
};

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
    interpret_json(file->name(), [&] { MemberReader(text, file, header).read(); });
    return header;
}

std::optional<std::string_view> code_of(DType dtype)
{
    const auto* const known = std::ranges::find(codes, dtype, &decltype(codes)::value_type::second);
    return known == codes.end() ? std::nullopt : std::optional(known->first);
}

} // namespace shardscope::safetensors
