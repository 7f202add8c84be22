#pragma once

#include "core/formats/source.hpp"

namespace shardscope {

/// Builds a checkpoint over a program's own buffers, which are not copied and must outlive the built Source.
class CheckpointBuilder {
public:
    explicit CheckpointBuilder(Mesh mesh = {});

    /// `data` is the whole tensor, in C order; `layout` says how it is to be cut. Throws Usage if the size is wrong.
    CheckpointBuilder& tensor(std::string path, TensorType type, std::span<const std::byte> data,
                              LayoutPtr layout = replicated_layout());
    CheckpointBuilder& value(std::string path, Value value);
    CheckpointBuilder& placeholder(std::string path, std::optional<TensorType> type = {});

    /// Any leaf, such as a per-rank or an opaque one.
    CheckpointBuilder& leaf(Leaf leaf, std::span<const std::byte> data = {});

    /// Says that the node at `path` is a list, a tuple, or has a key that is not a string.
    CheckpointBuilder& node(std::string path, NodeInfo info);
    CheckpointBuilder& metadata(std::string key, Value value);

    /// Throws as validate(Checkpoint) does.
    [[nodiscard]] SourcePtr build() const;

private:
    Checkpoint checkpoint_;
    std::vector<std::span<const std::byte>> data_;
};

} // namespace shardscope
