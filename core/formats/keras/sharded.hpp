#pragma once

#include "core/formats/source.hpp"
#include "core/storage/location.hpp"

namespace shardscope::keras {

/// The union of the HDF5 files that the `weight_map` of `index` names. A file that cannot be opened leaves one damaged
/// leaf at each path that the map gives it. Null if `member` is given and is not one of the files.
SourcePtr open_sharded(const Location& index, const std::string& member = {});

} // namespace shardscope::keras
