#include "core/formats/tensorflow/bundle_index.hpp"

#include "core/formats/tensorflow/sorted_table.hpp"
#include "core/model/box_index.hpp"
#include "core/model/fail.hpp"
#include "core/model/mesh.hpp"

#include <protozero/pbf_reader.hpp>

#include <unordered_map>

namespace shardscope::tensorflow {
namespace {

using protozero::pbf_reader;

constexpr std::int64_t whole_axis = -1;
constexpr int supported_version = 1;

constexpr std::uint32_t integer_field(std::uint32_t number)
{
    return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

constexpr std::uint32_t message_field(std::uint32_t number)
{
    return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

std::int64_t integer_in(pbf_reader message, std::uint32_t number, std::int64_t absent = 0)
{
    return message.next(number, protozero::pbf_wire_type::varint) ? message.get_int64() : absent;
}

template <typename Visit>
void for_each_message(pbf_reader message, std::uint32_t number, const Visit& visit)
{
    while (message.next(number, protozero::pbf_wire_type::length_delimited)) {
        visit(message.get_message());
    }
}

/// BundleEntryProto
struct Entry {
    int dtype = 0;
    Piece piece;
    /// A size may be whole_axis.
    std::vector<Box> slices;
};

Entry parse_entry(pbf_reader message)
{
    Entry entry;
    Shape shape;
    while (message.next()) {
        switch (message.tag_and_type()) {
        case integer_field(1): entry.dtype = message.get_int32(); break;
        case message_field(2):
            for_each_message(message.get_message(), 2, [&](pbf_reader axis) { shape.push_back(integer_in(axis, 1)); });
            break;
        case integer_field(3): entry.piece.shard = message.get_int32(); break;
        case integer_field(4): entry.piece.offset_bytes = message.get_uint64(); break;
        case integer_field(5): entry.piece.size_bytes = message.get_uint64(); break;
        case protozero::tag_and_type(6U, protozero::pbf_wire_type::fixed32):
            entry.piece.crc = message.get_fixed32();
            break;
        case message_field(7):
            entry.slices.emplace_back();
            for_each_message(message.get_message(), 1, [&](pbf_reader extent) {
                entry.slices.back().offset.push_back(integer_in(extent, 1));
                entry.slices.back().shape.push_back(integer_in(extent, 2, whole_axis));
            });
            break;
        default: message.skip();
        }
    }
    validate(TensorType{DType::UInt8, shape});
    entry.piece.box = Box::whole(shape);
    entry.piece.crc = unmask_crc(entry.piece.crc);
    return entry;
}

/// BundleHeaderProto
void parse_header(pbf_reader message, BundleIndex& index)
{
    for_each_message(message, 1, [](pbf_reader /*slices*/) {
        fail(ErrorKind::Unsupported,
             "it is a V1 checkpoint, from before TensorFlow 0.12; save it again in the V2 format");
    });
    for_each_message(message, 3, [](pbf_reader version) {
        if (const std::int64_t needed = integer_in(version, 2); needed > supported_version) {
            fail(ErrorKind::Unsupported, "it needs bundle version {}, but only {} is read", needed, supported_version);
        }
    });
    const std::int64_t shards = integer_in(message, 1);
    if (shards < 1 || shards > max_ranks) {
        fail(ErrorKind::Unsupported, "it has {} data files, outside the limits of 1 and {}", shards, max_ranks);
    }
    index.shards = static_cast<int>(shards);
    index.is_big_endian = integer_in(message, 2) == 1;
}

/// OrderedCode: n big-endian bytes whose top n bits are inverted, for the least n that holds the number in 7n bits.
void append_signed(std::string& key, std::int64_t number)
{
    const auto magnitude = static_cast<std::uint64_t>(number < 0 ? ~number : number);
    unsigned size = 1;
    while (7 * size - 1 < 64 && magnitude >> (7 * size - 1) != 0) {
        ++size;
    }
    const unsigned header = 0xFFFF0000U >> size;
    for (unsigned i = 0; i < size; ++i) {
        const auto byte = static_cast<std::uint8_t>(number >> std::min(8 * (size - 1 - i), 63U));
        key += static_cast<char>(byte ^ (i < 2 ? header >> (8 - 8 * i) : 0U));
    }
}

std::string slice_key(std::string_view name, const Box& slice)
{
    std::string key(1, '\0');
    for (const char byte : name) {
        key += byte;
        if (byte == '\0' || byte == '\xFF') {
            key += static_cast<char>(~byte);
        }
    }
    key += {'\0', '\1'};
    key += slice.dimensions() == 0 ? std::string(1, '\0') : std::string{'\1', static_cast<char>(slice.dimensions())};
    for (std::size_t d = 0; d < slice.dimensions(); ++d) {
        append_signed(key, slice.offset[d]);
        append_signed(key, slice.shape[d]);
    }
    return key;
}

using SliceEntries = std::unordered_map<std::string, Entry>;

/// Gives the fault, if there is one.
std::string gather_slices(Variable& variable, std::vector<Box> boxes, const SliceEntries& entries)
{
    for (Box& box : boxes) {
        if (box.dimensions() != variable.shape.size()) {
            return fmt::format("a slice has {} dimensions, but the shape is {}", box.dimensions(),
                               describe(variable.shape));
        }
        const auto found = entries.find(slice_key(variable.key, box));
        for (std::size_t d = 0; d < box.dimensions(); ++d) {
            box.shape[d] = box.shape[d] == whole_axis ? variable.shape[d] : box.shape[d];
        }
        if (!box.lies_within(variable.shape)) {
            return fmt::format("a slice lies outside the shape {}", describe(variable.shape));
        }
        if (found == entries.end() || found->second.dtype != variable.dtype ||
            found->second.piece.box.shape != box.shape) {
            return fmt::format("the entry of the slice {} is missing, or of another dtype or shape", describe(box));
        }
        variable.pieces.push_back(found->second.piece);
        variable.pieces.back().box = box;
    }
    return coverage_fault(variable.shape, boxes).value_or("");
}

} // namespace

BundleIndex parse_index(std::string_view table)
{
    BundleIndex index;
    // The keys of slices start with a zero byte, so they come before their variables.
    SliceEntries slices;
    const auto add_row = [&](const std::string& key, std::string_view value) {
        const pbf_reader message(value.data(), value.size());
        if (key.empty()) {
            parse_header(message, index);
            return;
        }
        Entry entry = with_context("'" + key + "'", [&] { return parse_entry(message); });
        if (entry.piece.shard < 0 || entry.piece.shard >= index.shards) {
            fail(ErrorKind::Corrupt, "'{}' is in data file {}, but there are {}", key, entry.piece.shard, index.shards);
        }
        if (key.front() == '\0') {
            slices.emplace(key, std::move(entry));
            return;
        }
        Variable& variable = index.variables.emplace_back(Variable{key, entry.dtype, entry.piece.box.shape});
        if (entry.slices.empty()) {
            variable.pieces.push_back(std::move(entry.piece));
        } else {
            variable.fault = gather_slices(variable, std::move(entry.slices), slices);
        }
    };
    try {
        for_each_row(table, add_row);
    } catch (const protozero::exception& error) {
        fail(ErrorKind::Corrupt, "an entry is not a valid protocol buffer ({})", error.what());
    }
    if (index.shards == 0) {
        fail(ErrorKind::Corrupt, "it lacks the header of a TensorFlow bundle");
    }
    return index;
}

} // namespace shardscope::tensorflow
