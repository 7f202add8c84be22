#include "core/formats/snapshot/entries.hpp"

#include "core/formats/dcp/items.hpp"
#include "core/formats/snapshot/manifest.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::snapshot {
namespace {

struct Stored {
    DataFiles::Extent extent;
    /// Else raw elements.
    bool is_torch_save = false;
};

const std::string& text_at(const Json& json, const char* key)
{
    return json.at(key).get_ref<const std::string&>();
}

bool is_sharded(const Entry& entry)
{
    return entry.type() == "ShardedTensor" || entry.type() == "DTensor";
}

} // namespace

const std::string& Entry::type() const
{
    return text_at(*json, "type");
}

/// The pieces of one tensor.
struct LeafAdder::Gathered {
    PieceList pieces;
    std::vector<Stored> stored;
    std::optional<DType> dtype;
    Message damage;
};

LeafAdder::LeafAdder(SourceBuilder& builder, std::shared_ptr<DataFiles> files)
    : builder_(builder), files_(std::move(files)), joiner_(builder)
{
}

void LeafAdder::add(const std::string& path, std::span<const Entry> entries)
{
    if (std::ranges::all_of(entries, is_sharded)) {
        Gathered gathered;
        for (const Entry& entry : entries) {
            gather_all(gathered, entry.rank, entry.json->at("shards"));
        }
        Leaf leaf{.path = path};
        if (gathered.dtype) {
            leaf.type = TensorType{*gathered.dtype, gathered.pieces.bounds()};
        }
        add_tensor(std::move(leaf), std::move(gathered), Holders::Listed);
        return;
    }
    // Early releases list a replicated entry under every rank, and later ones under rank 0 only.
    if (std::ranges::all_of(entries, [](const Entry& entry) { return entry.json->value("replicated", false); })) {
        add_own(path, entries.front(), std::nullopt);
        return;
    }
    if (std::ranges::any_of(entries, is_sharded)) {
        fail(ErrorKind::Unsupported, "it is sharded on some ranks and not on others");
    }
    for (const Entry& entry : entries) {
        add_own(path, entry, entry.rank);
    }
}

void LeafAdder::add_own(const std::string& path, const Entry& entry, std::optional<int> rank)
{
    const Json& json = *entry.json;
    const std::string& type = entry.type();
    if (auto value = primitive_value(type, json)) {
        builder_.add(Leaf{.path = path, .kind = LeafKind::Value, .rank = rank, .value = std::move(*value)});
        return;
    }
    if (type != "object" && type != "Tensor" && type != "ChunkedTensor") {
        fail(ErrorKind::Unsupported, "entries of the type '{}' are not supported", type);
    }
    const auto dtype = type == "object" ? std::nullopt : torch::dtype_named(text_at(json, "dtype"));
    // A quantised tensor is a torch.save too, and so is listed as in any other.
    if (type != "ChunkedTensor" && !dtype && text_at(json, "serializer") == "torch_save") {
        const DataFiles::Extent extent = extent_of(json);
        dcp::add_object(builder_, path, rank, [&] { return files_->open(extent); });
        return;
    }
    if (type == "object") {
        fail(ErrorKind::Unsupported, "the serializer '{}' is not supported", text_at(json, "serializer"));
    }
    const Shape shape = json_integers(json.at("shape"));
    Gathered gathered{.dtype = dtype};
    if (type == "Tensor") {
        gather(gathered, entry.rank, Shape(shape.size()), shape, json);
    } else {
        gather_all(gathered, entry.rank, json.at("chunks"));
    }
    if (shape.empty() && gathered.pieces.bounds() == Shape{1} && gathered.stored.size() == 1) {
        // Early releases chunk every tensor, and a scalar as a vector of one.
        gathered.pieces = PieceList();
        gathered.pieces.add(entry.rank, {}, {});
    }
    Leaf leaf{.path = path, .rank = rank};
    if (dtype) {
        leaf.type = TensorType{*dtype, shape};
    }
    add_tensor(std::move(leaf), std::move(gathered), rank ? Holders::UnlessWhole : Holders::EveryRank);
}

void LeafAdder::add_tensor(Leaf leaf, Gathered gathered, Holders holders)
{
    mark_damaged(leaf, gathered.damage);
    if (!leaf.type) {
        mark_damaged(leaf, "no rank lists a piece of it");
        builder_.add(std::move(leaf));
        return;
    }
    auto open = [files = files_, stored = std::move(gathered.stored)](std::size_t piece, const TensorType& type) {
        const ByteSourcePtr bytes = files->open(stored[piece].extent);
        return stored[piece].is_torch_save ? dcp::saved_chunk(bytes, type) : Chunk{bytes};
    };
    joiner_.add(std::move(leaf), std::move(gathered.pieces), holders, std::move(open));
}

void LeafAdder::gather_all(Gathered& gathered, int rank, const Json& shards)
{
    for (const Json& shard : json_array(shards)) {
        gather(gathered, rank, json_integers(shard.at("offsets")), json_integers(shard.at("sizes")),
               shard.at("tensor"));
    }
}

void LeafAdder::gather(Gathered& gathered, int rank, const Shape& offset, const Shape& shape, const Json& tensor)
{
    if (gathered.stored.empty()) {
        gathered.pieces = PieceList(shape.size());
    }
    const std::string& serializer = text_at(tensor, "serializer");
    const Stored stored{extent_of(tensor), serializer == "torch_save"};
    gathered.pieces.add(rank, offset, shape);
    gathered.stored.push_back(stored);
    const auto dtype = torch::dtype_named(text_at(tensor, "dtype"));
    gathered.dtype = gathered.dtype ? gathered.dtype : dtype;
    const auto damage = [&]() -> Message {
        if (!dtype) {
            return say(Cause::Unsupported, "its dtype {} is not supported", printable(text_at(tensor, "dtype")));
        }
        if (!stored.is_torch_save && serializer != "buffer_protocol") {
            return say(Cause::Unsupported, "its serializer '{}' is not supported", printable(serializer));
        }
        const TensorType type{*dtype, json_integers(tensor.at("shape"))};
        validate(type);
        if (dtype != gathered.dtype || type.shape != shape) {
            return fmt::format("a piece of {} is stored as {}", describe(TensorType{*gathered.dtype, shape}),
                               describe(type));
        }
        if (type.size_bytes() == 0) {
            return {};
        }
        Message of_file = files_->damage(stored.extent);
        if (of_file.empty() && !stored.is_torch_save && stored.extent.size_bytes != type.size_bytes()) {
            return say(
                Cause::Truncated, "{} is truncated or was written wrongly: it has {} bytes for {}, which needs {}",
                files_->open(stored.extent)->name(), stored.extent.size_bytes, describe(type), type.size_bytes());
        }
        return of_file;
    };
    if (gathered.damage.empty()) {
        gathered.damage = damage();
    }
}

DataFiles::Extent LeafAdder::extent_of(const Json& entry)
{
    const std::uint32_t file = files_->add(text_at(entry, "location"));
    const auto listed = entry.find("byte_range");
    if (listed == entry.end() || listed->is_null()) {
        return files_->whole(file);
    }
    const auto range = json_integers(*listed);
    if (range.size() != 2 || range[0] < 0 || range[1] < range[0]) {
        fail(ErrorKind::Corrupt, "its byte_range {} is not a range", describe(range));
    }
    return {static_cast<std::uint64_t>(range[0]), static_cast<std::uint64_t>(range[1] - range[0]), file};
}

} // namespace shardscope::snapshot
