#pragma once

#include "core/model/checkpoint.hpp"

#include <span>

/// Naming what a measurement could not look into.
namespace shardscope {

/// "2 Placeholders ('a', 'b')", for those among `leaves` that are of `kind`. Empty if there is none.
Message leaves_of_kind(const Checkpoint& checkpoint, std::span<const std::size_t> leaves, LeafKind kind);

/// The notes on those among `leaves` whose numbers gather_statistics cannot see.
std::vector<Notice> unmeasured_notes(const Checkpoint& checkpoint, std::span<const std::size_t> leaves);

} // namespace shardscope
