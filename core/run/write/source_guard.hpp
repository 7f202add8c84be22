#pragma once

#include "core/storage/location.hpp"

/// Keeps whatever is written away from the files of a source, under whichever names they are reached.
namespace shardscope {

/// Whether `inner` is `outer` or lies in it, once links are followed. Neither need exist.
bool lies_within(const Location& inner, const Location& outer);

/// Throws Usage if `destination` is, holds or lies inside the checkpoint at `source`, or if it is or holds any file of
/// that checkpoint: through a symbolic or hard link, or as another of its ranks or shards.
void require_apart_from_source(const Location& destination, const Location& source);

} // namespace shardscope
