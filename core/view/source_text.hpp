#pragma once

#include "core/model/checkpoint.hpp"
#include "core/view/wording.hpp"

#include <span>
#include <string>
#include <vector>

/// What a view says of where its checkpoints come from. All of it is printable, plain text.
namespace shardscope {

struct TitledLocation {
    std::string title;
    std::string location;
};

/// Each title, or where several share one, as much of the end of the location as tells them apart: "a/step-9".
std::vector<std::string> distinct_titles(std::span<const TitledLocation> checkpoints);

/// A few lines on the choices that opening made. `joined_ranks` is 0 unless merge rules joined them.
std::vector<std::string> source_notes(const Checkpoint& checkpoint, int joined_ranks, Face face);

} // namespace shardscope
