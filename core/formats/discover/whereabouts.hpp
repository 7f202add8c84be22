#pragma once

#include "core/storage/location.hpp"

#include <optional>
#include <string>
#include <vector>

/// What lies around an open checkpoint. These go by names and indexes, and open no checkpoint.
namespace shardscope {

struct RunStep {
    /// As a person knows it: "step-900", or "ckpt-9" for a TensorFlow prefix.
    std::string name;
    Location path;
};

/// The checkpoint of which an open one is only a part.
struct Whole {
    Location path;
    /// The file or folder of the part.
    Location part;
    /// Whether the parts are those of ranks, rather than the shard files that an index lists.
    bool is_per_rank = false;
    Message note;
};

std::optional<Whole> whole_of(const Location& location);

struct Whereabouts {
    /// The name that a person knows it by: of the model's folder, say, rather than "model.safetensors".
    std::string title;
    /// The series of steps that it is one of, oldest first, and its position there. Empty if it is no step.
    std::vector<RunStep> steps;
    std::size_t step = 0;
    std::optional<Whole> whole;
};

/// `location` is a Checkpoint::location. Folders that may not be listed count as empty.
Whereabouts whereabouts_of(const Location& location);

} // namespace shardscope
