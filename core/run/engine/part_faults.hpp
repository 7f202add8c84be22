#pragma once

#include "core/formats/source.hpp"
#include "core/run/engine/workers.hpp"

namespace shardscope {

/// Reads the stored parts of a damaged leaf one by one, and gives each hole, overlap and part that cannot be read.
/// Finds nothing if the leaf has one part, or none that can be located.
std::vector<Message> part_faults(const Source& source, std::size_t leaf, const Workers& workers, WorkerMemory& memory);

/// The faults of each id table, by the position of its ids. One with a leaf says that the leaf could not be read.
std::vector<std::pair<std::size_t, Message>> id_table_messages(const Source& source);

} // namespace shardscope
