#include "core/formats/dcp/items.hpp"

#include "core/formats/safetensors/header.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"
#include "core/storage/decompress.hpp"
#include "core/storage/read_ahead.hpp"

#include <nlohmann/json.hpp>
#include <zstd.h>

namespace shardscope::dcp {
namespace {

/// DCP's frames do not state their size, and a zip is read from its end, so they are decoded once just to count.
std::uint64_t inflated_size(const ByteSource& compressed, std::uint64_t limit_bytes)
{
    const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    std::string discarded(ZSTD_DStreamOutSize(), '\0');
    std::uint64_t total = 0;
    Streaming streaming(compressed);
    for (std::uint64_t at = 0; at < compressed.size_bytes(); at += ZSTD_DStreamInSize()) {
        streaming.reach(at);
        const std::string block =
            compressed.read_string(at, std::min(ZSTD_DStreamInSize(), compressed.size_bytes() - at));
        ZSTD_inBuffer in{block.data(), block.size(), 0};
        // The decoder keeps back the last byte of a frame until it has given out all of the content.
        while (in.pos < in.size) {
            ZSTD_outBuffer out{discarded.data(), discarded.size(), 0};
            const std::size_t status = ZSTD_decompressStream(context.get(), &out, &in);
            if (ZSTD_isError(status) != 0) {
                fail(ErrorKind::Corrupt, "{}: a compressed item is corrupt ({})", compressed.name(),
                     ZSTD_getErrorName(status));
            }
            total += out.pos;
            if (total > limit_bytes) {
                fail(ErrorKind::Unsupported, "{}: a compressed item grows past the limit of {}", compressed.name(),
                     format_bytes(limit_bytes));
            }
        }
    }
    return total;
}

} // namespace

ByteSourcePtr open_item(const DataFiles& files, const Item& item, std::uint64_t data_bytes)
{
    ByteSourcePtr bytes = files.open(item.extent);
    if (!item.is_compressed) {
        return bytes;
    }
    const std::uint64_t size = inflated_size(*bytes, data_bytes + max_inflated_object_bytes);
    return decompressed(std::move(bytes), Compression::Zstd, size);
}

Chunk saved_chunk(const ByteSourcePtr& saved, const TensorType& expected)
{
    torch::SavedTensor tensor = torch::read_single_tensor(saved);
    if (tensor.type != expected) {
        fail(ErrorKind::Corrupt, "{} holds a piece of {} where its index promises {}; the files are not of one save",
             saved->name(), describe(tensor.type), describe(expected));
    }
    return std::move(tensor.chunk);
}

Chunk SafetensorsItems::chunk(const DataFiles& files, const Item& item, const std::string& name, const Shape& offset,
                              const TensorType& expected)
{
    const auto& [start, size_bytes, file] = item.extent;
    const ByteSourcePtr bytes = files.open({start, files.whole(file).size_bytes - start, file});
    const std::scoped_lock lock(mutex_);
    std::map<std::string, Piece>& pieces = pieces_[{file, start}];
    if (pieces.empty()) {
        safetensors::Header header = safetensors::read_header(bytes);
        const auto offsets =
            std::ranges::find(header.metadata, "DCP_SHARDING_INFO", &std::pair<std::string, Value>::first);
        std::map<std::string, Piece> found;
        interpret_json(bytes->name(), [&] {
            const Json json =
                parse_json(offsets == header.metadata.end() ? "{}" : std::get<std::string>(offsets->second));
            for (safetensors::Entry& entry : header.entries) {
                require_undamaged(damage_of(entry.leaf));
                entry.chunk.lacks_checksum = true;
                found[entry.name] = {*entry.leaf.type, json_integers(json.at(entry.name).at("saved_offsets")),
                                     std::move(entry.chunk)};
            }
        });
        pieces = std::move(found);
    }
    const auto piece = pieces.find(name);
    // DCP keeps only the last of several pieces of a tensor that one file was to hold.
    if (piece == pieces.end() || piece->second.type != expected || piece->second.offset != offset) {
        fail(ErrorKind::Corrupt, "{} lacks the piece of {} at {} that its index promises", bytes->name(),
             describe(expected), describe(offset));
    }
    return piece->second.chunk;
}

void add_object(SourceBuilder& builder, const std::string& path, std::optional<int> rank,
                const std::function<ByteSourcePtr()>& open)
{
    try {
        torch::graft(builder, open(), path, rank);
    } catch (const Error& error) {
        builder.add(damaged({.path = path, .kind = LeafKind::Opaque, .rank = rank, .opaque_type = "object"},
                            damage_from(error)));
    }
}

} // namespace shardscope::dcp
