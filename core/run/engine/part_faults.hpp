#pragma once

#include "core/formats/source.hpp"
#include "core/run/engine/workers.hpp"

namespace shardscope {

struct PartFaults {
    /// One for each hole, overlap and stored part that cannot be read.
    std::vector<std::string> sentences;
    /// How an ordinary read words the first hole or overlap, if there is one.
    std::string first_of_tiling;
};

/// Reads the stored parts of a damaged leaf one by one. Finds nothing if it has one part, or none that can be located.
PartFaults part_faults(const Source& source, std::size_t leaf, const Workers& workers, WorkerMemory& memory);

/// The file, present or missing, that a reader's sentence blames; empty if there is none. `location` is the
/// checkpoint's.
std::string file_named_in(std::string_view sentence, const std::string& location);

} // namespace shardscope
