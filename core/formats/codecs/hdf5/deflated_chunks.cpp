#include "core/formats/codecs/hdf5/deflated_chunks.hpp"

#include "core/formats/codecs/hdf5/input.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/storage/decompress.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace shardscope::hdf5 {
namespace {

constexpr std::int64_t least_streamed_chunk_bytes = std::int64_t{4} << 20U;
/// The library walks its whole index to find each one.
constexpr std::int64_t most_streamed_chunks = 4096;
/// Those that lie side by side are read in turn, each with a decoder of its own.
constexpr std::int64_t most_chunks_side_by_side = 256;

/// How many chunks lie along each dimension.
Shape chunk_grid(const Shape& shape, const Shape& chunk)
{
    Shape grid(shape.size());
    std::ranges::transform(shape, chunk, grid.begin(),
                           [](std::int64_t size, std::int64_t step) { return (size + step - 1) / step; });
    return grid;
}

/// In C order, and cut off at the tensor's edges.
std::vector<Box> chunk_boxes(const Shape& shape, const Shape& chunk)
{
    const Shape grid = chunk_grid(shape, chunk);
    std::vector<Box> boxes(element_count(grid), Box::whole(shape));
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        auto rest = static_cast<std::int64_t>(i);
        for (std::size_t d = shape.size(); d-- > 0; rest /= grid[d]) {
            boxes[i].offset[d] = rest % grid[d] * chunk[d];
            boxes[i].shape[d] = std::min(chunk[d], shape[d] - boxes[i].offset[d]);
        }
    }
    return boxes;
}

bool is_only_deflated(hid_t creation)
{
    unsigned options = 0;
    return H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_nfilters(creation) == 1 &&
           H5Pget_filter2(creation, 0, nullptr, nullptr, nullptr, 0, nullptr, nullptr) == H5Z_FILTER_DEFLATE &&
           H5Pget_chunk_opts(creation, &options) >= 0 && options == 0;
}

/// Versions of the library disagree on addresses after a user block, and on the places of chunks in a dataset that can
/// grow along a later dimension.
bool has_sure_addresses(hid_t dataset, hid_t space, const Shape& shape)
{
    hsize_t user_block_bytes = 0;
    check(H5Pget_userblock(Handle(H5Fget_create_plist(Handle(H5Iget_file_id(dataset)))), &user_block_bytes));
    std::vector<hsize_t> most(shape.size());
    check(H5Sget_simple_extent_dims(space, nullptr, most.data()));
    return user_block_bytes == 0 &&
           std::equal(shape.begin() + 1, shape.end(), most.begin() + 1,
                      [](std::int64_t size, hsize_t limit) { return std::cmp_equal(size, limit); });
}

/// The element that a chunk that was never written is full of.
std::vector<std::uint8_t> fill_element(hid_t creation, hid_t type)
{
    std::vector<std::uint8_t> element(H5Tget_size(type));
    H5D_fill_value_t status{};
    H5D_fill_time_t time{};
    check(H5Pfill_value_defined(creation, &status));
    check(H5Pget_fill_time(creation, &time));
    if (status == H5D_FILL_VALUE_USER_DEFINED && time != H5D_FILL_TIME_NEVER) {
        check(H5Pget_fill_value(creation, type, element.data()));
    }
    return element;
}

} // namespace

std::string list_deflated_chunks(hid_t dataset)
{
    const Handle creation(H5Dget_create_plist(dataset));
    const Handle space(H5Dget_space(dataset));
    const Handle type(H5Dget_type(dataset));
    const Shape shape = shape_of(space);
    if (shape.empty() || element_count(shape) == 0 || !is_only_deflated(creation) ||
        !has_sure_addresses(dataset, space, shape)) {
        return {};
    }
    std::vector<hsize_t> sizes(shape.size());
    check(H5Pget_chunk(creation, static_cast<int>(sizes.size()), sizes.data()));
    const Shape chunk(sizes.begin(), sizes.end());
    Shape in_bytes = chunk;
    in_bytes.push_back(static_cast<std::int64_t>(H5Tget_size(type)));
    validate(TensorType{DType::UInt8, in_bytes});
    if (element_count(in_bytes) < least_streamed_chunk_bytes) {
        return {};
    }
    if (const Shape grid = chunk_grid(shape, chunk);
        element_count(grid) > most_streamed_chunks || element_count(grid) / grid[0] > most_chunks_side_by_side) {
        return {};
    }
    Json places = Json::array();
    for (const Box& box : chunk_boxes(shape, chunk)) {
        const std::vector<hsize_t> corner(box.offset.begin(), box.offset.end());
        unsigned skipped_filters = 0;
        haddr_t address = HADDR_UNDEF;
        hsize_t size_bytes = 0;
        check(H5Dget_chunk_info_by_coord(dataset, corner.data(), &skipped_filters, &address, &size_bytes));
        places.push_back(address == HADDR_UNDEF ? Json() : Json{address, size_bytes, (skipped_filters & 1U) == 0});
    }
    return Json{{"shape", shape}, {"chunk", chunk}, {"fill", fill_element(creation, type)}, {"places", places}}.dump();
}

StoredTensor stored_in_deflated_chunks(std::string_view listed, ByteSourcePtr file, const TensorType& type,
                                       std::function<void(std::span<std::byte>)> decode)
{
    const Json json = parse_json(listed);
    const auto chunk = json.at("chunk").get<Shape>();
    const auto fill = json.at("fill").get<std::vector<std::uint8_t>>();
    if (json.at("shape").get<Shape>() != type.shape || fill.size() != item_bytes(type.dtype)) {
        fail_changed(file->name());
    }
    const std::uint64_t chunk_bytes = element_count(chunk) * fill.size();
    auto open = [file = std::move(file), decode = std::move(decode), places = json.at("places"), chunk, chunk_bytes,
                 fill = std::string(fill.begin(), fill.end())](std::size_t i) {
        const Json& place = places.at(i);
        if (place.is_null()) {
            return Chunk{owned_bytes(file->name(), fill), 0, Shape(chunk.size(), 0), decode};
        }
        ByteSourcePtr bytes = byte_range(file, place.at(0).get<std::uint64_t>(), place.at(1).get<std::uint64_t>());
        if (place.at(2).get<bool>()) {
            bytes = decompressed(std::move(bytes), Compression::Zlib, chunk_bytes);
        }
        // A chunk at an edge is stored at its full size.
        return Chunk{std::move(bytes), 0, dense_strides(chunk), decode};
    };
    return {chunk_boxes(type.shape, chunk), std::move(open), true};
}

} // namespace shardscope::hdf5
