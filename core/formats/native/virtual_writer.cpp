#include "core/formats/native/virtual_writer.hpp"

#include "core/formats/codecs/hdf5/types.hpp"
#include "core/formats/native/datasets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace shardscope::native {
namespace {

constexpr std::uint64_t no_address = UINT64_MAX;
constexpr std::size_t superblock_bytes = 96;
/// The most links in a leaf of a group's B-tree, and the most children of any other node. These are the library's own.
constexpr std::size_t links_per_leaf = 8;
constexpr std::size_t children_per_node = 32;

/// The fields of one structure, end to end. Numbers are little-endian.
class Record {
public:
    Record& u8(std::uint64_t value) { return number(value, 1); }
    Record& u16(std::uint64_t value) { return number(value, 2); }
    Record& u32(std::uint64_t value) { return number(value, 4); }
    Record& u64(std::uint64_t value) { return number(value, 8); }

    Record& bytes(std::string_view more)
    {
        bytes_ += more;
        return *this;
    }

    Record& zeros(std::size_t count)
    {
        bytes_.append(count, '\0');
        return *this;
    }

    Record& terminated(std::string_view text) { return bytes(text).zeros(1); }
    Record& align() { return zeros(-size() % 8); }

    [[nodiscard]] std::size_t size() const { return bytes_.size(); }
    [[nodiscard]] const std::string& text() const { return bytes_; }

private:
    Record& number(std::uint64_t value, std::size_t size_bytes)
    {
        return bytes({std::bit_cast<std::array<char, sizeof value>>(value).data(), size_bytes});
    }

    std::string bytes_;
};

class ObjectHeader {
public:
    enum Type : std::uint8_t { Dataspace = 1, Datatype = 3, Fill = 5, Layout = 8, Attribute = 12, SymbolTable = 17 };

    ObjectHeader& add(Type type, std::string_view message)
    {
        ++count_;
        messages_.u16(type).u16(message.size() + -message.size() % 8).zeros(4).bytes(message).align();
        return *this;
    }

    /// Version 1, for an object with one link to it.
    [[nodiscard]] std::string text() const
    {
        return Record().u16(1).u16(count_).u32(1).u32(messages_.size()).align().bytes(messages_.text()).text();
    }

private:
    Record messages_;
    std::size_t count_ = 0;
};

/// Bob Jenkins's lookup3 hash, which is HDF5's checksum. `bytes` is not empty.
std::uint32_t lookup3(std::string_view bytes)
{
    std::array<std::uint32_t, 3> state{};
    state.fill(0xDEADBEEF + static_cast<std::uint32_t>(bytes.size()));
    while (true) {
        std::array<std::uint32_t, 3> words{};
        const std::size_t taken = std::min(sizeof words, bytes.size());
        std::memcpy(words.data(), bytes.data(), taken);
        bytes.remove_prefix(taken);
        std::ranges::transform(state, words, state.begin(), std::plus());
        if (bytes.empty()) {
            break;
        }
        for (std::size_t i = 0; const int turn : {4, 6, 8, 16, 19, 4}) {
            std::uint32_t& previous = state[(i + 2) % 3];
            state[i % 3] = (state[i % 3] - previous) ^ std::rotl(previous, turn);
            previous += state[++i % 3];
        }
    }
    for (std::size_t i = 2; const int turn : {14, 11, 25, 16, 4, 14, 24}) {
        const std::uint32_t previous = state[(i + 2) % 3];
        state[i % 3] = (state[i % 3] ^ previous) - std::rotl(previous, turn);
        ++i;
    }
    return state[2];
}

std::string type_message(DType dtype)
{
    // H5Tencode gives two bytes of its own, and then the message.
    const auto library = hdf5::lock_library();
    const hdf5::Handle type = hdf5::type_for(dtype);
    std::size_t size_bytes = 0;
    hdf5::check(H5Tencode(type, nullptr, &size_bytes));
    std::string encoded(size_bytes, '\0');
    hdf5::check(H5Tencode(type, encoded.data(), &size_bytes));
    return encoded.substr(2);
}

std::string space_message(const Shape& shape)
{
    Record space;
    space.u8(1).u8(shape.size()).align();
    for (const std::int64_t size : shape) {
        space.u64(size);
    }
    return space.text();
}

void add_selection_of_all(Record& record)
{
    constexpr int version = 1;
    record.u32(H5S_SEL_ALL).u32(version).zeros(8);
}

void add_selection(Record& record, const Box& box)
{
    if (box.shape.empty()) {
        add_selection_of_all(record);
        return;
    }
    constexpr int version = 2;
    constexpr int is_regular = 1;
    record.u32(H5S_SEL_HYPERSLABS).u32(version).u8(is_regular).u32(4 + 32 * box.dimensions()).u32(box.dimensions());
    for (std::size_t d = 0; d < box.dimensions(); ++d) {
        record.u64(box.offset[d]).u64(1).u64(1).u64(box.shape[d]); // Start, stride, count and block.
    }
}

std::string mappings_block(std::span<const VirtualWriter::Mapping> mappings)
{
    Record block;
    block.u8(0).u64(mappings.size());
    for (const auto& [file, dataset, box] : mappings) {
        add_selection_of_all(block.terminated(file).terminated(dataset));
        add_selection(block, *box);
    }
    return block.u32(lookup3(block.text())).text();
}

/// All but the value of an attribute that is one UTF-8 string of variable length.
Record string_attribute(std::string_view name)
{
    Record type;
    type.u8(0x19).u8(1).u16(H5T_CSET_UTF8).u32(16); // Of variable length, a string, and 16 bytes for its heap id,
    type.u32(0x10).u32(1).u16(0).u16(8);            // made of unsigned integers of 1 byte and 8 bits.
    const std::string space = space_message({});
    Record attribute;
    attribute.u16(1).u16(name.size() + 1).u16(type.size()).u16(space.size());
    return attribute.terminated(name).align().bytes(type.text()).align().bytes(space);
}

} // namespace

VirtualWriter::VirtualWriter(const Location& file) : file_(file, 0), end_bytes_(superblock_bytes)
{
    groups_[""];
}

std::uint64_t VirtualWriter::append(std::string_view bytes)
{
    constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;
    if (buffer_.size() >= buffer_bytes) {
        flush();
    }
    buffer_ += bytes;
    return std::exchange(end_bytes_, end_bytes_ + bytes.size());
}

void VirtualWriter::flush()
{
    file_.write_at(end_bytes_ - buffer_.size(), std::as_bytes(std::span(buffer_)));
    buffer_.clear();
}

VirtualWriter::HeapId VirtualWriter::add_to_heap(std::string_view object)
{
    collection_ += Record().u16(++collection_objects_).zeros(6).u64(object.size()).bytes(object).align().text();
    return {end_bytes_, collection_objects_};
}

void VirtualWriter::close_collection()
{
    if (collection_objects_ > 0) {
        // It ends with object 0, which is its free space.
        constexpr std::size_t header_bytes = 16;
        constexpr std::size_t least_bytes = 4096;
        const std::size_t used_bytes = header_bytes + collection_.size();
        const std::size_t size_bytes = std::max(least_bytes, used_bytes + header_bytes);
        Record collection;
        collection.bytes("GCOL").u32(1).u64(size_bytes).bytes(collection_).zeros(8).u64(size_bytes - used_bytes);
        append(collection.zeros(size_bytes - collection.size()).text());
    }
    for (const auto& [path, header] : waiting_headers_) {
        link(path, append(header));
    }
    waiting_headers_.clear();
    collection_.clear();
    collection_objects_ = 0;
}

void VirtualWriter::link(std::string_view path, std::uint64_t address)
{
    const std::size_t slash = path.rfind('/');
    groups_[std::string(path.substr(0, slash))].push_back({std::string(path.substr(slash + 1)), address});
}

void VirtualWriter::add(std::string path, const TensorType& type, std::string_view fill,
                        std::span<const Mapping> mappings)
{
    std::string& datatype = type_messages_[type.dtype];
    if (datatype.empty()) {
        datatype = type_message(type.dtype);
    }
    Record filling;
    filling.u8(2).u8(mappings.empty() ? H5D_ALLOC_TIME_LATE : H5D_ALLOC_TIME_INCR).u8(H5D_FILL_TIME_IFSET);
    filling.u8(1).u32(fill.size()).bytes(fill);
    Record layout;
    if (mappings.empty()) {
        layout.u8(3).u8(H5D_CONTIGUOUS).u64(no_address).u64(type.size_bytes());
    } else {
        const HeapId id = add_to_heap(mappings_block(mappings));
        layout.u8(4).u8(H5D_VIRTUAL).u64(id.collection_address).u32(id.index);
    }
    ObjectHeader header;
    header.add(ObjectHeader::Dataspace, space_message(type.shape)).add(ObjectHeader::Datatype, datatype);
    header.add(ObjectHeader::Fill, filling.text()).add(ObjectHeader::Layout, layout.text());
    if (needs_dtype_attribute(type.dtype)) {
        const std::string_view name = name_of(type.dtype);
        const HeapId id = add_to_heap(name);
        header.add(ObjectHeader::Attribute,
                   string_attribute("dtype").u32(name.size()).u64(id.collection_address).u32(id.index).text());
    }
    waiting_headers_.emplace_back(std::move(path), header.text());
    // A reader loads a collection whole.
    constexpr std::size_t full_collection_bytes = std::size_t{16} << 10U;
    if (collection_.size() >= full_collection_bytes) {
        close_collection();
    }
}

VirtualWriter::Group VirtualWriter::write_group(std::vector<Link> links)
{
    /// A node of the B-tree, and the place in `names` of the last name below it.
    struct Child {
        std::uint64_t address;
        std::uint64_t last_name;
    };
    std::ranges::sort(links, {}, &Link::name);
    Record names;
    names.terminated("").align();
    std::vector<Child> children;
    for (std::size_t first = 0; first < links.size(); first += links_per_leaf) {
        constexpr std::size_t link_bytes = 40;
        const std::size_t count = std::min(links_per_leaf, links.size() - first);
        Record leaf;
        leaf.bytes("SNOD").u16(1).u16(count);
        std::uint64_t name = 0;
        for (const Link& each : std::span(links).subspan(first, count)) {
            name = names.size();
            names.terminated(each.name).align();
            leaf.u64(name).u64(each.address).zeros(link_bytes - 16);
        }
        children.push_back({append(leaf.zeros((links_per_leaf - count) * link_bytes).text()), name});
    }
    for (int level = 0; level == 0 || children.size() > 1; ++level) {
        constexpr std::size_t node_bytes = 32 + 16 * children_per_node;
        std::vector<Child> parents;
        for (std::size_t first = 0; first == 0 || first < children.size(); first += children_per_node) {
            const std::size_t count = std::min(children_per_node, children.size() - first);
            Record node;
            node.bytes("TREE").u8(0).u8(level).u16(count);
            node.u64(first > 0 ? end_bytes_ - node_bytes : no_address); // Its siblings.
            node.u64(first + count < children.size() ? end_bytes_ + node_bytes : no_address);
            std::uint64_t name = first > 0 ? children[first - 1].last_name : 0;
            node.u64(name);
            for (const Child& child : std::span(children).subspan(first, count)) {
                name = child.last_name;
                node.u64(child.address).u64(name);
            }
            parents.push_back({append(node.zeros(node_bytes - node.size()).text()), name});
        }
        children = std::move(parents);
    }
    constexpr std::uint64_t heap_header_bytes = 32;
    constexpr std::uint64_t no_free_space = 1;
    Record heap;
    heap.bytes("HEAP").u32(0).u64(names.size()).u64(no_free_space).u64(end_bytes_ + heap_header_bytes);
    Group group{.tree_address = children.front().address, .names_address = append(heap.bytes(names.text()).text())};
    Record table;
    table.u64(group.tree_address).u64(group.names_address);
    group.address = append(ObjectHeader().add(ObjectHeader::SymbolTable, table.text()).text());
    return group;
}

void VirtualWriter::finish()
{
    close_collection();
    // A group sorts after its parent, so the last one has all its links.
    Group group;
    while (!groups_.empty()) {
        auto last = groups_.extract(std::prev(groups_.end()));
        group = write_group(std::move(last.mapped()));
        if (!last.key().empty()) {
            link(last.key(), group.address);
        }
    }
    flush();
    Record superblock;
    superblock.bytes("\x89HDF\r\n\x1A\n").zeros(5).u8(8).u8(8).zeros(1); // The versions, and the sizes of numbers.
    superblock.u16(links_per_leaf / 2).u16(children_per_node / 2).zeros(4);
    superblock.u64(0).u64(no_address).u64(end_bytes_).u64(no_address);
    superblock.u64(0).u64(group.address).u64(1).u64(group.tree_address).u64(group.names_address); // The root's link.
    file_.write_at(0, std::as_bytes(std::span(superblock.text())));
    file_.close();
}

} // namespace shardscope::native
