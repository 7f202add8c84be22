#pragma once

#include "core/formats/deepspeed/tag.hpp"

#include <functional>

/// How DeepSpeed would lay the saved parameters out on another number of ranks. It loads a partition without looking
/// at any name, so this must agree with it to the element.
namespace shardscope::deepspeed {

/// The C-order positions [begin, end) of a tensor, which lie in a flat one from `at` on.
struct Run {
    std::int64_t begin = 0;
    std::int64_t end = 0;
    std::int64_t at = 0;
};

struct NewParameter {
    std::string name;
    Shape shape;
    /// In stage 3 within each partition, and otherwise within the partitions put end to end.
    std::int64_t begin = 0;
    std::int64_t padding = 0;
};

struct NewGroup {
    /// The one that its first parameter was in.
    const Group* saved = nullptr;
    /// Its position in the optimizer's param_groups.
    std::size_t param_group = 0;
    std::vector<NewParameter> parameters;
    /// Of each rank's partition, with its padding.
    std::int64_t length = 0;
    /// Stages 1 and 2: where the last parameter ends.
    std::int64_t end = 0;
};

struct Partitioning {
    int stage = 0;
    int ranks = 0;
    std::vector<NewGroup> groups;

    /// What of `parameter` that rank holds, which may be nothing.
    [[nodiscard]] Run run_of(const NewGroup& group, const NewParameter& parameter, int rank) const;

    /// Stages 1 and 2: the elements at the end of that rank's partition that belong to no parameter.
    [[nodiscard]] static std::int64_t padding_of(const NewGroup& group, int rank);
};

/// Stage 3: the length of each rank's run of a tensor.
std::int64_t even_run_length(const Shape& shape, int ranks);

/// `shape_of` gives each parameter's new shape by its name. Throws Conflict if the rules that the saved configuration
/// gives do not explain the saved layout, since they could then not be trusted for the new one.
Partitioning partition_anew(const Stage& saved, int ranks, const std::function<Shape(const std::string&)>& shape_of);

} // namespace shardscope::deepspeed
