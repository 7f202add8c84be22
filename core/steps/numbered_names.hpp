#pragma once

#include "core/storage/location.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// Tells the steps of a run and the files of ranks by their names. A number counts only if a word says what it is:
/// `model_0.pt` and `model_1.pt` could be either, so they are neither.
namespace shardscope {

struct NumberedName {
    std::string name;
    /// The rank, or what orders steps: the epoch and the step of `epoch=3-step=100.ckpt`.
    std::vector<std::int64_t> numbers;
    /// The name is one that a save has only until it is finished.
    bool is_temporary = false;
    /// The number of ranks, if the name gives it, as `rank0-of-4` does.
    std::optional<std::int64_t> world_size;
};

/// Names that differ only in their numbers, lowest first. Never empty.
using Series = std::vector<NumberedName>;

struct SortedNames {
    std::vector<Series> ranks;
    std::vector<Series> steps;
    /// Without hidden and temporary names, and the files that accompany a TensorFlow index or a tracker.
    std::vector<std::string> others;
};

/// `names` are the entries of `folder`.
SortedNames sort_names(const Location& folder, const std::vector<std::string>& names);

bool is_rank_name(const std::string& name);

/// Whether the last name of `path` is that of a step.
bool is_step_name(const Location& path);

/// The steps that come before `step` in the folder that holds it, oldest first. There may be none.
std::vector<NumberedName> names_before(const Location& step);

/// The series that has `name`, or null.
const Series* series_with(const std::vector<Series>& all, const std::string& name);

} // namespace shardscope
