#pragma once

#include "core/formats/chunks/tensor_computer.hpp"
#include "core/formats/source.hpp"
#include "core/model/error.hpp"
#include "core/plan/plan.hpp"
#include "core/run/engine/workers.hpp"

namespace shardscope {

class BoxIndex;
class OwedChecks;
class PartUses;

/// One tensor to be read slab by slab, on several threads.
struct LeafWalk {
    TensorType type;
    /// The pieces that the tensor is made of. They cover it exactly once.
    std::vector<Piece> pieces;
    /// The boxes that its slabs will be cut into, if any: slabs are wider when there are many.
    const BoxIndex* fan_out = nullptr;
    /// Gets each slab once, in C order within it. Called from several threads, each with its own `memory`, of
    /// which the buffer `regrouped` is free.
    std::function<void(const Box& slab, std::span<const std::byte> bytes, WorkerMemory& memory)> consume;
    /// If set, gets the first fault in the tensor's data, and the other tensors go on. A failed read is still thrown.
    std::function<void(const Error& error)> on_damage;
    /// If set, gets what casts and arithmetic met, once the tensor is done and if there was anything.
    std::function<void(const Surprises& met)> on_surprises;
    /// If set, is called once the tensor is done, if some of it was saved without the checksum that its format has.
    std::function<void()> on_unchecked;
    /// If set, a leaf of the same shape that is read in step. `compare` then gets both slabs, in place of `consume`.
    std::optional<LeafRef> beside;
    std::function<void(const Box& slab, std::span<const std::byte> ours, std::span<const std::byte> theirs)> compare;
    /// If set, only this box of it is read. Slabs are then runs of the box's C order.
    std::optional<Box> region;
    /// If not empty, the region or the tensor is read straight into this, in C order, and `consume` is not called.
    std::span<std::byte> into;
};

using NextWalk = std::function<std::optional<LeafWalk>()>;

struct WalkHints {
    /// Whether no tensor of the sources is left out, so that what lies between two may be fetched along.
    bool reads_everything = false;
    /// Whether the slabs go to a distant store.
    bool writes_afar = false;
    /// Without these, each walk that takes a part of a saved tensor reads and checks it as if it were the only one.
    const PartUses* uses = nullptr;
    /// If set, gets the checks that other processes can share, which the caller must then settle.
    OwedChecks* owed = nullptr;
};

/// Reads the tensors that `next` gives until it gives none, in long runs, completing checksums and reporting progress
/// as it goes. A saved tensor whose order does not suit its pieces is spilled, so no byte is read over and over.
/// Pieces refer to `sources`.
void walk_leaves(Workers& workers, std::span<const Source* const> sources, const NextWalk& next,
                 const WalkHints& hints = {});

/// `sources` as a walk takes them.
std::vector<const Source*> pointers_to(const std::vector<SourcePtr>& sources);

/// A walk over a leaf as it is.
LeafWalk whole_leaf(const Checkpoint& checkpoint, LeafRef leaf);

} // namespace shardscope
