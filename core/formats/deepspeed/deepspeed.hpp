#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

/// DeepSpeed's checkpoints of ZeRO stages 1 to 3, of pipelines and of experts, as named tensors: `model/<name>` and
/// `optimizer/state/<name>/<key>`.
namespace shardscope::deepspeed {

/// The folder of a tag, one of DeepSpeed's files in it, or the `latest` file.
SourcePtr try_open(const Probe& probe);

/// A folder whose `latest` file names a tag. Asked last, since such a folder may hold gathered weights too.
SourcePtr try_open_run(const Probe& probe);

// The parts of an OutputFormat, which writes the folder of a tag as the member of a step.
std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& folder,
                                                const WriterContext& context);
SourcePtr read_back(const Checkpoint& target, const Location& folder);

/// The tree does not show all that the files hold, so this reads the metadata of the saved tag at `target.location`.
void rehearse(const Checkpoint& target);

} // namespace shardscope::deepspeed
