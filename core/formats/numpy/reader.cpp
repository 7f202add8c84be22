#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/numpy/dtypes.hpp"
#include "core/formats/numpy/header.hpp"
#include "core/formats/numpy/numpy.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"

#include <algorithm>

namespace shardscope::numpy {
namespace {

constexpr std::string_view member_suffix = ".npy";
/// A larger array of strings is opaque, as values are read on opening.
constexpr std::uint64_t max_string_array_bytes = std::uint64_t{1} << 20U;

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

/// An array of another type than numbers or strings is opaque: its bytes are the whole .npy file.
void add_array(SourceBuilder& builder, Leaf leaf, const ByteSourcePtr& file, const Header& header, bool compressed)
{
    if (const auto element = element_type(header.descr)) {
        leaf.type = TensorType{element->dtype, header.shape};
        builder.add(std::move(leaf),
                    array_chunk(file, header.data_offset_bytes, *element, header.shape, header.fortran_order),
                    compressed);
    } else if (auto strings = strings_of(*file, header)) {
        leaf.kind = LeafKind::Value;
        leaf.value = *std::move(strings);
        builder.add(std::move(leaf));
    } else {
        leaf.opaque_type = header.descr.starts_with('[') ? "npy structured" : "npy " + printable(header.descr);
        leaf.opaque_shape = header.shape;
        add_opaque(builder, std::move(leaf), file, compressed);
    }
}

SourcePtr open_array(const Probe& probe)
{
    const Header header = with_context(probe.path, [&] { return read_header(*probe.file); });
    if (header.descr == "|O") {
        fail(ErrorKind::Unsupported,
             "{} holds pickled Python objects, which are not supported; save an array of numbers", probe.path);
    }
    SourceBuilder builder("npy", probe.path);
    builder.checkpoint().root.reset();
    builder.checkpoint().fingerprint = Fingerprint().add(probe.head).add_file(probe.path).text();
    add_array(builder, {}, probe.file, header, false);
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

SourcePtr open_archive(const Probe& probe)
{
    std::optional<ZipArchive> zip;
    try {
        zip.emplace(probe.file);
    } catch (const Error&) {
        if (probe.head.find(member_suffix) != std::string::npos) {
            throw;
        }
        return nullptr;
    }
    if (std::ranges::none_of(zip->members(), is_array)) {
        return nullptr;
    }
    SourceBuilder builder("npz", probe.path);
    Fingerprint fingerprint;
    for (const ZipArchive::Member& member : zip->members()) {
        if (!member.name.ends_with('/')) {
            fingerprint.add(fmt::format("{} {}", member.name, member.crc));
            add_member(builder, *zip, member);
        }
    }
    builder.checkpoint().fingerprint = fingerprint.add_file(probe.path).text();
    builder.checkpoint().has_checksums = true;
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
