#pragma once

#include "core/model/checkpoint.hpp"

/// Megatron's flattened optimizer states. A tensor [X, Y, Z] that was cut into blocks [x, y, z] is stored as
/// [X/x, Y/y, Z/z, x·y·z]: the leading axes pick a block, and the last runs through it in C order. The true shape is in
/// the attribute `mcore_data` of the metadata.
namespace shardscope::dcp {

/// The key of the true shape within a tensor's entry in `mcore_data`.
inline constexpr const char* true_shape_key = "nd_reformulated_orig_global_shape";

/// In Leaf::hints of a tensor that was stored so: the number of blocks along each axis, as "1,4,1".
inline constexpr const char* blocks_hint = "megatron.blocks";

class Flattening {
public:
    /// A box of the true tensor, and where its first element lies along the last axis of the stored one.
    struct Part {
        Box box;
        std::int64_t start = 0;
    };

    /// Throws Corrupt unless a tensor of `shape` can be stored as `stored`.
    static Flattening between(const Shape& shape, const Shape& stored);

    /// Into the blocks that the leaf was saved in, as far as its shape still allows. Nothing if it has no blocks_hint.
    static std::optional<Flattening> of(const Leaf& leaf);

    [[nodiscard]] std::string hint() const;
    [[nodiscard]] const Shape& block() const { return block_; }
    [[nodiscard]] Shape stored_shape() const;

    /// All the blocks, as boxes of the true tensor.
    [[nodiscard]] std::vector<Box> blocks() const;
    /// Where one of them is stored.
    [[nodiscard]] Box stored_box(const Box& block) const;

    /// What a box of the stored tensor holds. Throws Corrupt unless it lies within one block.
    [[nodiscard]] std::vector<Part> parts_of(const Box& stored) const;

private:
    Shape counts_;
    Shape block_;
};

} // namespace shardscope::dcp
