#include "core/formats/memory_source.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"

namespace shardscope {

CheckpointBuilder::CheckpointBuilder(Mesh mesh)
    : checkpoint_{.format = "memory", .location = "<memory>", .mesh = std::move(mesh)}
{
}

CheckpointBuilder& CheckpointBuilder::tensor(std::string path, TensorType type, std::span<const std::byte> data,
                                             LayoutPtr layout)
{
    return leaf({.path = std::move(path), .type = std::move(type), .layout = std::move(layout)}, data);
}

CheckpointBuilder& CheckpointBuilder::value(std::string path, Value value)
{
    return leaf({.path = std::move(path), .kind = LeafKind::Value, .value = std::move(value)});
}

CheckpointBuilder& CheckpointBuilder::placeholder(std::string path, std::optional<TensorType> type)
{
    return leaf({.path = std::move(path), .kind = LeafKind::Placeholder, .type = std::move(type)});
}

CheckpointBuilder& CheckpointBuilder::leaf(Leaf leaf, std::span<const std::byte> data)
{
    if (leaf.type) {
        with_context(quoted_name(leaf), [&] { validate(*leaf.type); });
    }
    if (data.size() != leaf.size_bytes()) {
        fail(ErrorKind::Usage, "{} takes {} bytes, but its buffer has {}", named(leaf), leaf.size_bytes(), data.size());
    }
    checkpoint_.leaves.push_back(std::move(leaf));
    data_.push_back(data);
    return *this;
}

CheckpointBuilder& CheckpointBuilder::node(std::string path, NodeInfo info)
{
    checkpoint_.nodes.insert_or_assign(std::move(path), std::move(info));
    return *this;
}

CheckpointBuilder& CheckpointBuilder::metadata(std::string key, Value value)
{
    checkpoint_.metadata.emplace_back(std::move(key), std::move(value));
    return *this;
}

SourcePtr CheckpointBuilder::build() const
{
    SourceBuilder source({}, {});
    source.checkpoint() = checkpoint_;
    auto leaves = std::exchange(source.checkpoint().leaves, {});
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        if (leaves[i].has_data() && leaves[i].type) {
            source.add(std::move(leaves[i]), Chunk{borrowed_bytes(checkpoint_.location, data_[i])});
        } else {
            source.add(std::move(leaves[i]));
        }
    }
    return std::move(source).build();
}

} // namespace shardscope
