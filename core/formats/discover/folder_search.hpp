#pragma once

#include "core/formats/probe.hpp"

namespace shardscope {

enum class Readers : bool {
    Usual,
    AsLastResort, ///< The table's rare readers too, if the usual ones find nothing.
};

/// What is made of a folder that a trainer saved.
enum class Steps : std::uint8_t {
    Model,
    ToMerge, ///< As Model, but Megatron's ranks are left for rules to join.
    Whole,
    Ignored,    ///< The folder that is pointed at counts as no step.
    RanksApart, ///< As Ignored, and the files of ranks are not joined even if they say how.
};

/// What a reader makes of `probe` or, for a folder that is of no format itself, the one thing that it holds: a run's
/// steps, the files of ranks, or a single checkpoint. Null if there is none. Throws Usage if there are several.
SourcePtr find_checkpoint(const Probe& probe, Readers readers = Readers::Usual, Steps steps = Steps::Model);

/// What any reader makes of `probe` itself, with no search of a folder. Null if none knows it.
SourcePtr open_exactly(const Probe& probe);

/// The files of all the ranks, given the file or folder of one of them.
SourcePtr open_rank_siblings(const Location& part, Steps steps = Steps::Model);

} // namespace shardscope
