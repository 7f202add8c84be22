#pragma once

#include "core/formats/probe.hpp"

/// DeepSpeed's ZeRO checkpoints, stages 1 to 3, as named tensors: `model/<name>` and `optimizer/state/<name>/<key>`.
namespace shardscope::deepspeed {

/// The folder of a tag, one of DeepSpeed's files in it, or the `latest` file.
SourcePtr try_open(const Probe& probe);

/// A folder whose `latest` file names a tag. Asked last, since such a folder may hold gathered weights too.
SourcePtr try_open_run(const Probe& probe);

} // namespace shardscope::deepspeed
