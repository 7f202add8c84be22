#pragma once

#include "core/formats/probe.hpp"

/// A tar or zip archive that holds checkpoints, such as NeMo's .nemo.
namespace shardscope::archive {

/// An archive that holds one checkpoint opens as its folder would. Otherwise each member that is a checkpoint becomes a
/// subtree under its name. Refuses a compressed file, which has no ranges to read.
SourcePtr try_open(const Probe& probe);

/// The folder in the archive `file` that holds everything, as most have one, or else its top.
Location content_of(const Location& file);

} // namespace shardscope::archive
