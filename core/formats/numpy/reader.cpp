#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/numpy/dtypes.hpp"
#include "core/formats/numpy/header.hpp"
#include "core/formats/numpy/numpy.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/look_ahead.hpp"

#include <algorithm>

namespace shardscope::numpy {
namespace {

constexpr std::string_view member_suffix = ".npy";
constexpr std::string_view objects_descr = "|O";
constexpr std::size_t max_arrays_in_file = 1'000'000;
/// A larger array of strings is opaque, as values are read on opening.
constexpr std::uint64_t max_string_array_bytes = std::uint64_t{1} << 20U;

using Plain = torch::SavedFile::Plain;

void add_opaque(SourceBuilder& builder, Leaf leaf, const ByteSourcePtr& bytes, bool compressed)
{
    leaf.kind = LeafKind::Opaque;
    leaf.type = TensorType{DType::UInt8, {static_cast<std::int64_t>(bytes->size_bytes())}};
    builder.add(std::move(leaf), Chunk{.bytes = bytes}, compressed);
}

std::optional<Value> strings_of(const ByteSource& file, const Header& header)
{
    if (header.descr.find_first_of("US") != 1 || file.size_bytes() > max_string_array_bytes ||
        (header.fortran_order && header.shape.size() > 1)) {
        return std::nullopt;
    }
    const std::string bytes = read_all(file, max_string_array_bytes);
    auto items =
        strings_in(std::string_view(bytes).substr(header.data_offset_bytes), header.descr, element_count(header.shape));
    if (!items) {
        fail(Cause::Truncated, "{} is truncated or corrupt: it does not hold {} of type {}", file.name(),
             count_of(element_count(header.shape), "string"), header.descr);
    }
    return StringArray{header.shape, *std::move(items)};
}

void add_numbers(SourceBuilder& builder, Leaf leaf, const ByteSourcePtr& file, const Header& header,
                 ElementType element, bool compressed)
{
    leaf.type = TensorType{element.dtype, header.shape};
    builder.add(std::move(leaf),
                array_chunk(file, header.data_offset_bytes, element, header.shape, header.fortran_order), compressed);
}

/// NumPy has no name for bfloat16, so ml_dtypes and MLX save it as two bytes of no type.
bool is_two_byte_void(const Header& header)
{
    return header.descr == "<V2" || header.descr == "|V2";
}

/// An array of objects is a pickle, and opens as a tree if it holds arrays. Other types than that, numbers and strings
/// are opaque: the bytes are the whole .npy file.
void add_array(SourceBuilder& builder, Leaf leaf, const ByteSourcePtr& file, const Header& header, bool compressed)
{
    if (const auto element = element_type(header.descr)) {
        return add_numbers(builder, std::move(leaf), file, header, *element, compressed);
    }
    if (is_two_byte_void(header)) {
        const Message note = "Arrays of two-byte voids are shown as bfloat16, which JAX and MLX save so.";
        if (std::ranges::count(builder.checkpoint().notes, note.text()) == 0) {
            add_notice(builder.checkpoint(), note);
        }
        return add_numbers(builder, std::move(leaf), file, header, {DType::BFloat16}, compressed);
    }
    if (header.descr == objects_descr) {
        torch::SavedFile pickle(file, Plain{header.data_offset_bytes, compressed});
        if (torch::graft_if_it_has_data(builder, pickle, leaf.path)) {
            return;
        }
    }
    if (auto strings = strings_of(*file, header)) {
        leaf.kind = LeafKind::Value;
        leaf.value = *std::move(strings);
        builder.add(std::move(leaf));
    } else {
        leaf.opaque_type = header.descr.starts_with('[') ? "npy structured" : "npy " + printable(header.descr);
        leaf.opaque_shape = header.shape;
        add_opaque(builder, std::move(leaf), file, compressed);
    }
}

/// The size of the array that starts `file`, with its header; all of the file if its type does not tell.
std::uint64_t array_bytes(const ByteSourcePtr& file, const Header& header)
{
    if (header.descr == objects_descr) {
        return header.data_offset_bytes + torch::SavedFile(file, Plain{header.data_offset_bytes}).pickle_bytes();
    }
    const std::string_view width = std::string_view(header.descr).substr(std::min<std::size_t>(2, header.descr.size()));
    const std::int64_t units = parse_integer(width.substr(0, width.find('['))).value_or(-1);
    std::uint64_t size_bytes = 0;
    const bool is_unknown =
        units < 0 || units > INT32_MAX ||
        __builtin_mul_overflow(element_count(header.shape), units * (header.descr[1] == 'U' ? 4 : 1), &size_bytes);
    return is_unknown ? file->size_bytes()
                      : header.data_offset_bytes + std::min(size_bytes, file->size_bytes() - header.data_offset_bytes);
}

/// Each call of numpy.save on an open file adds an array, which is how Equinox saves a model.
std::vector<std::pair<ByteSourcePtr, Header>> arrays_in(const ByteSourcePtr& file, SourceBuilder& builder)
{
    std::vector<std::pair<ByteSourcePtr, Header>> arrays;
    for (std::uint64_t at = 0; at < file->size_bytes();) {
        const ByteSourcePtr rest = byte_range(file, at, file->size_bytes() - at);
        if (!signature.starts_with(
                rest->read_string(0, std::min<std::uint64_t>(signature.size(), rest->size_bytes())))) {
            add_notice(builder.checkpoint(),
                       say(Cause::Unsupported, "Left out the last {} of {}, which are not an array.",
                           count_of(rest->size_bytes(), "byte"), file->name()),
                       Notice::Level::Warning);
            break;
        }
        if (arrays.size() == max_arrays_in_file) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {}", file->name(), count_of(arrays.size(), "array"));
        }
        Header header = with_context(file->name(), [&] { return read_header(*rest); });
        const std::uint64_t size_bytes = array_bytes(rest, header);
        arrays.emplace_back(byte_range(file, at, size_bytes), std::move(header));
        at += size_bytes;
    }
    return arrays;
}

SourcePtr open_array(const Probe& probe)
{
    SourceBuilder builder("npy", probe.path);
    builder.checkpoint().fingerprint = Fingerprint().add(probe.head).add_file(probe.path).text();
    const auto arrays = arrays_in(probe.file, builder);
    if (const auto& [bytes, header] = arrays.front(); arrays.size() == 1 && header.descr == objects_descr) {
        torch::SavedFile pickle(bytes, Plain{header.data_offset_bytes});
        torch::graft(builder, pickle, std::nullopt, std::nullopt);
    } else if (arrays.size() == 1) {
        builder.checkpoint().root.reset();
        add_array(builder, {}, bytes, header, false);
    } else {
        builder.checkpoint().root->container = ContainerKind::List;
        for (std::size_t i = 0; i < arrays.size(); ++i) {
            add_array(builder, {.path = std::to_string(i)}, arrays[i].first, arrays[i].second, false);
        }
    }
    return std::move(builder).build();
}

bool is_array(const ZipArchive::Member& member)
{
    return member.name.ends_with(member_suffix);
}

void add_member(SourceBuilder& builder, const ZipArchive& zip, const ZipArchive::Member& member)
{
    const std::string_view name = member.name;
    Leaf leaf{.path = escape_key(name.substr(0, name.size() - (is_array(member) ? member_suffix.size() : 0)))};
    try {
        const ByteSourcePtr bytes = zip.open(member);
        if (is_array(member)) {
            const Header header = with_context(say("{}: {}", bytes->name(), name), [&] { return read_header(*bytes); });
            add_array(builder, leaf, bytes, header, member.is_compressed());
        } else {
            leaf.opaque_type = "file";
            add_opaque(builder, leaf, bytes, member.is_compressed());
        }
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Corrupt) {
            throw;
        }
        builder.add(damaged({.path = leaf.path}, damage_from(error)));
    }
}

/// No more than the store's cache of headers holds.
constexpr std::size_t members_together = 256;

void read_headers_ahead(const Location& path, const ZipArchive& zip, std::span<const ZipArchive::Member> members)
{
    look_ahead(path, std::min(members.size(), members_together), [&](std::size_t i) {
        if (const ByteSourcePtr bytes = zip.open(members[i]); is_array(members[i])) {
            read_header(*bytes);
        }
    });
}

SourcePtr open_archive(const Probe& probe)
{
    std::optional<ZipArchive> zip;
    try {
        zip.emplace(probe.file);
    } catch (const Error& error) {
        if (!is_fault_of_data(error) || probe.head.find(member_suffix) != std::string::npos) {
            throw;
        }
        return nullptr;
    }
    if (std::ranges::none_of(zip->members(), is_array)) {
        return nullptr;
    }
    SourceBuilder builder("npz", probe.path);
    Fingerprint fingerprint;
    const std::span members(zip->members());
    for (std::size_t i = 0; i < members.size(); ++i) {
        if (i % members_together == 0) {
            read_headers_ahead(probe.path, *zip, members.subspan(i));
        }
        if (const ZipArchive::Member& member = members[i]; !member.name.ends_with('/')) {
            fingerprint.add(fmt::format("{} {}", member.name, member.crc));
            add_member(builder, *zip, member);
        }
    }
    builder.checkpoint().fingerprint = fingerprint.add_file(probe.path).text();
    builder.checkpoint().has_checksums = std::ranges::none_of(
        zip->members(), [](const ZipArchive::Member& member) { return member.crc == 0 && member.size_bytes > 0; });
    return std::move(builder).build();
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.head.starts_with(signature)) {
        return open_array(probe);
    }
    return ZipArchive::has_signature(probe.head) ? open_archive(probe) : nullptr;
}

} // namespace shardscope::numpy
