#include "core/formats/codecs/zarr/array.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"
#include "core/storage/decompress.hpp"

#include <algorithm>
#include <map>
#include <mutex>

namespace shardscope::zarr {
namespace {

/// Equal cells laid over a shape, in C order. The last ones may overhang it.
class Grid {
public:
    Grid(const Shape& shape, const Shape& cell)
    {
        for (std::size_t d = 0; d < shape.size(); ++d) {
            counts_.push_back((shape[d] + cell[d] - 1) / cell[d]);
        }
    }

    [[nodiscard]] const Shape& counts() const { return counts_; }
    [[nodiscard]] std::int64_t size() const { return element_count(counts_); }

    [[nodiscard]] Shape coordinates(std::int64_t position) const
    {
        Shape cell(counts_.size());
        for (std::size_t d = cell.size(); d-- > 0; position /= counts_[d]) {
            cell[d] = position % counts_[d];
        }
        return cell;
    }

private:
    Shape counts_;
};

std::string key_of(const Array& array, const Shape& coordinates)
{
    const std::string& prefix = array.metadata.key_prefix;
    const std::string& separator = array.metadata.key_separator;
    const std::string numbers = join(coordinates, separator);
    const std::string last = prefix.empty() || numbers.empty() ? prefix + numbers : prefix + separator + numbers;
    return (array.name.empty() ? "" : array.name + "/") + (last.empty() ? "0" : last);
}

void require_absence_allowed(const Array& array, const std::string& key)
{
    if (array.absent == AbsentChunk::Damage) {
        fail(Cause::Missing, "{}: the chunk '{}' is missing; copy the whole folder again", array.store->folder(), key);
    }
}

std::uint64_t chunk_bytes(const Metadata& metadata)
{
    return TensorType{metadata.type.dtype, metadata.chunk_shape}.size_bytes();
}

void require_size(const Metadata& metadata, const ByteSource& chunk, const std::string& key)
{
    if (metadata.is_compressed ? chunk.size_bytes() == 0 : chunk.size_bytes() != chunk_bytes(metadata)) {
        fail(Cause::Truncated, "{} is truncated or corrupt: the chunk '{}' has {} bytes, but must give {}",
             chunk.name(), key, chunk.size_bytes(), chunk_bytes(metadata));
    }
}

class ChunkOpener {
public:
    explicit ChunkOpener(Array array)
        : array_(std::move(array)), chunks_(array_.metadata.type.shape, array_.metadata.chunk_shape),
          within_value_(array_.metadata.value_shape, array_.metadata.chunk_shape)
    {
    }

    [[nodiscard]] std::vector<Box> boxes() const
    {
        const Metadata& metadata = array_.metadata;
        std::vector<Box> boxes;
        for (std::int64_t i = 0; i < chunks_.size(); ++i) {
            Box box{chunks_.coordinates(i), metadata.chunk_shape};
            for (std::size_t d = 0; d < box.dimensions(); ++d) {
                box.offset[d] *= box.shape[d];
                box.shape[d] = std::min(box.shape[d], metadata.type.shape[d] - box.offset[d]);
            }
            boxes.push_back(std::move(box));
        }
        return boxes;
    }

    Chunk open(std::int64_t position)
    {
        const Metadata& metadata = array_.metadata;
        Shape value = chunks_.coordinates(position);
        std::int64_t inner = 0;
        for (std::size_t d = 0; d < value.size(); ++d) {
            const std::int64_t count = within_value_.counts()[d];
            inner = inner * count + value[d] % count;
            value[d] /= count;
        }
        const std::string key = key_of(array_, value);
        ByteSourcePtr bytes = array_.store->find(key);
        if (bytes && metadata.index != Metadata::Index::None) {
            bytes = inner_chunk(bytes, key, inner);
        }
        if (!bytes) {
            return fill(key);
        }
        require_size(metadata, *bytes, key);
        Chunk chunk{.bytes =
                        metadata.is_compressed ? decompressed(bytes, Compression::Zstd, chunk_bytes(metadata)) : bytes,
                    .strides = dense_strides(metadata.chunk_shape)};
        if (metadata.is_big_endian) {
            chunk.decode = byte_swapper(metadata.type.dtype);
        }
        return chunk;
    }

private:
    static constexpr std::uint64_t index_entry_bytes = 16;

    [[nodiscard]] Chunk fill(const std::string& key) const
    {
        require_absence_allowed(array_, key);
        const Message name = as_message(array_.store->folder() / key);
        if (array_.metadata.fill.empty()) {
            fail(ErrorKind::Unsupported, "{} is not stored, and the array's zarr fill value is not supported", name);
        }
        return {.bytes = owned_bytes(name, array_.metadata.fill), .strides = Shape(chunks_.counts().size(), 0)};
    }

    [[nodiscard]] std::string read_index(const ByteSource& value, const std::string& key) const
    {
        const bool has_checksum = array_.metadata.index_has_checksum;
        const std::uint64_t entries_bytes = within_value_.size() * index_entry_bytes;
        const std::uint64_t size_bytes = entries_bytes + (has_checksum ? sizeof(std::uint32_t) : 0);
        if (size_bytes > value.size_bytes()) {
            fail(Cause::Truncated, "{} is truncated: the chunk '{}' is shorter than its index", value.name(), key);
        }
        const bool is_first = array_.metadata.index == Metadata::Index::AtStart;
        std::string index = value.read_string(is_first ? 0 : value.size_bytes() - size_bytes, size_bytes);
        ByteCursor cursor(index, key);
        const auto entries = bytes_of(cursor.take(entries_bytes));
        if (has_checksum && cursor.number<std::uint32_t>() != crc_of(CrcKind::Crc32c, entries)) {
            fail(Cause::Truncated, "{} is truncated or corrupt: the index of the chunk '{}' fails its checksum",
                 value.name(), key);
        }
        return index;
    }

    /// One chunk of a sharded value; null if the value's index says that the chunk is not stored.
    ByteSourcePtr inner_chunk(const ByteSourcePtr& value, const std::string& key, std::int64_t position)
    {
        const std::scoped_lock lock(mutex_);
        auto index = indexes_.find(key);
        if (index == indexes_.end()) {
            index = indexes_.emplace(key, read_index(*value, key)).first;
        }
        ByteCursor cursor(index->second, key);
        cursor.take(position * index_entry_bytes);
        const auto offset_bytes = cursor.number<std::uint64_t>();
        const auto size_bytes = cursor.number<std::uint64_t>();
        if (offset_bytes == UINT64_MAX && size_bytes == UINT64_MAX) {
            return nullptr;
        }
        if (offset_bytes > value->size_bytes() || size_bytes > value->size_bytes() - offset_bytes) {
            fail(Cause::Truncated, "{} is truncated: the index of the chunk '{}' passes its end", value->name(), key);
        }
        return byte_range(value, offset_bytes, size_bytes);
    }

    Array array_;
    Grid chunks_;
    Grid within_value_;
    std::mutex mutex_;
    std::map<std::string, std::string> indexes_;
};

} // namespace

void require_chunks(const Array& array)
{
    if (array.absent == AbsentChunk::Fill && !array.store->has_lost_values()) {
        return;
    }
    const Grid values(array.metadata.type.shape, array.metadata.value_shape);
    for (std::int64_t i = 0; i < values.size(); ++i) {
        const std::string key = key_of(array, values.coordinates(i));
        const ByteSourcePtr value = array.store->find(key);
        if (!value) {
            require_absence_allowed(array, key);
        } else if (array.metadata.index == Metadata::Index::None) {
            require_size(array.metadata, *value, key);
        }
    }
}

StoredTensor locate(const Array& array)
{
    const auto opener = std::make_shared<ChunkOpener>(array);
    return {.boxes = opener->boxes(),
            .open = [opener](std::size_t i) { return opener->open(static_cast<std::int64_t>(i)); },
            .sequential = array.metadata.is_compressed};
}

} // namespace shardscope::zarr
