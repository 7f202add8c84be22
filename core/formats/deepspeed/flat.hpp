#pragma once

#include "core/formats/kit/saved_boxes.hpp"
#include "core/formats/torch/saved_file.hpp"
#include "core/model/message.hpp"

/// ZeRO stores no tensor by itself: each rank has one-dimensional buffers, in which runs of many tensors lie.
namespace shardscope::deepspeed {

/// One rank's part of a FlatBuffer.
struct Partition {
    DType dtype = DType::Float32;
    std::int64_t length = 0;
    Chunk chunk;
    bool sequential = false;
    Message damage;
    /// The holder's number among all ranks. If absent, that is its position in the FlatBuffer.
    std::optional<int> rank;
};

/// Nothing if `node` is not a dense tensor of one dimension.
std::optional<Partition> partition_in(torch::SavedFile& file, pickle::Node node);

/// By rank, and all of one dtype.
using FlatBuffer = std::vector<Partition>;
using FlatBufferPtr = std::shared_ptr<const FlatBuffer>;

/// The boxes of a tensor that each rank's run of it makes up.
struct Cut {
    PieceList pieces;
    /// For each piece, where it starts in its rank's partition, counted from Placement::base.
    std::vector<std::int64_t> starts;
};

/// Where one tensor lies in a FlatBuffer. Its weights and its moments lie alike.
struct Placement {
    Shape shape;
    std::shared_ptr<const Cut> cut;
    std::int64_t base = 0;
};

/// Stages 1 and 2: the tensor starts at `begin` of the partitions put end to end. `ends` has the end of each, and the
/// tensor must lie before the last.
Placement place_in_concatenation(const Shape& shape, std::int64_t begin, const std::vector<std::int64_t>& ends);

/// Stage 3: every tensor is padded to a multiple of the ranks, and each rank holds an equal run of it.
class EvenCuts {
public:
    explicit EvenCuts(int ranks) : ranks_(ranks) {}

    [[nodiscard]] std::int64_t run_length(const Shape& shape) const;

    /// Each rank's run starts at `base` of its partition.
    Placement place(const Shape& shape, std::int64_t base);

private:
    int ranks_;
    std::map<Shape, std::shared_ptr<const Cut>> cuts_;
};

/// Adds `leaf`, which gets its type and layout here, and the damage of any partition that it lies in.
void add_placed(PieceJoiner& joiner, Leaf leaf, const Placement& placement, const FlatBufferPtr& buffer);

} // namespace shardscope::deepspeed
