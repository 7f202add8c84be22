#pragma once

#include "core/formats/probe.hpp"

namespace shardscope::listing {

/// The JSON that `ls --json` prints, as a tree whose tensors have no data: what `--like` needs. Its layouts are those
/// of `--shards`, where they were listed.
SourcePtr try_open(const Probe& probe);

} // namespace shardscope::listing
