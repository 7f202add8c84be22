#pragma once

#include "core/formats/torch/archive.hpp"
#include "core/formats/torch/branches.hpp"
#include "core/formats/torch/emit_sharded.hpp"
#include "core/formats/writer.hpp"

#include <unordered_map>

namespace shardscope::torch {

/// The shape that the leaf at a position has in the file being written.
using ShapeOf = std::function<Shape(std::size_t leaf)>;

/// Where the bytes of a leaf go in an archive.
struct DataPlace {
    struct Range {
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        Archive::Hole hole;
    };

    const Leaf* leaf = nullptr;
    std::uint64_t size_bytes = 0;
    /// Rising. Bytes outside them are not stored.
    std::vector<Range> ranges;
    /// Whether its one hole takes pickle::padded_latin1 of the bytes.
    bool is_latin1 = false;
    /// The position of the leaf whose stored bytes serve for this one too.
    std::optional<std::size_t> shares_with;
};

/// By the position of the leaf.
using DataPlaces = std::unordered_map<std::size_t, DataPlace>;

/// Pickles the leaves that have data, and notes where that is to go.
class DataEmitter {
public:
    /// With `shards`, a tensor that was read from DTensors or ShardedTensors is pickled as one again.
    DataEmitter(Archive& archive, DataPlaces& places, const ShapeOf& shape_of, const WriterContext& context,
                ShardEmitter* shards)
        : archive_(archive), out_(archive.out()), places_(places), shape_of_(shape_of), context_(context),
          shards_(shards)
    {
    }

    void emit(const Branch& branch);

    /// Whether two tensors can be one piece of memory in this file.
    static bool are_tied(const Leaf& first, const Leaf& second);

    /// For a tensor that is not pickled itself, as `first`, which has been, stands for it.
    void share(const Branch& first, const Branch& second);

private:
    struct Emitted {
        const Branch* branch = nullptr;
        Archive::Hole storage;
        /// A parameter or an array among them, which is one object, not only one storage, wherever it recurs.
        const Leaf* object = nullptr;
        std::uint32_t object_number = 0;
    };

    void emit_local(const Branch& branch);
    void remember_object(const Leaf& leaf, Emitted& tie);
    void emit_tensor(const Leaf& leaf, const TensorType& type, Archive::Hole storage);
    void emit_array(const TensorType& type, DataPlace& place);
    void emit_opaque(const Branch& branch, DataPlace& place);

    Archive& archive_;
    pickle::Emitter& out_;
    DataPlaces& places_;
    const ShapeOf& shape_of_;
    const WriterContext& context_;
    ShardEmitter* shards_;
    /// By the path that their ties name.
    std::unordered_map<std::string_view, Emitted> emitted_;
};

} // namespace shardscope::torch
