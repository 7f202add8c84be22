#pragma once

#include "core/formats/torch/archive.hpp"
#include "core/model/checkpoint.hpp"

#include <functional>

namespace shardscope::torch {

/// Throws Conflict unless each of the target's sharded tensors can be pickled as what it was.
void require_shards_expressible(const Checkpoint& target);

/// Pickles one rank's DTensors and ShardedTensors, as torch.save does.
class ShardEmitter {
public:
    /// `target` must have passed require_shards_expressible, and must outlive this.
    ShardEmitter(const Checkpoint& target, int rank) : target_(target), rank_(rank) {}

    /// `local` emits the tensor that this rank holds of `leaf`, which has sharded_class_hint. Use one archive only.
    void emit(Archive& archive, const Leaf& leaf, const std::function<void()>& local);

private:
    void emit_mesh(Archive& archive);
    void emit_spec(Archive& archive, const Leaf& leaf);
    void emit_sharded_state(pickle::Emitter& out, const Leaf& leaf, const std::function<void()>& local) const;

    const Checkpoint& target_;
    int rank_;
    /// From hint::dtensor_form.
    std::map<std::string, std::string> classes_;
    std::optional<std::uint32_t> mesh_number_;
};

} // namespace shardscope::torch
