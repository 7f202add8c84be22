#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/source.hpp"

/// What Megatron saves beyond a plain DCP folder: the `mp_rank` folders of its format "torch".
namespace shardscope::megatron {

inline constexpr const char* format_name = "megatron";

/// Throws for a folder of the zarr backend, and is otherwise null.
SourcePtr refuse_zarr(const Probe& probe);

/// Throws Corrupt unless the file is whole YAML. Megatron reads `run_config.yaml` before it resumes.
void check_run_config(const Location& file);

/// The `mp_rank` folders in `folder` as one model. Null if there are none, if their files do not say how they were
/// cut, or if the model was on one rank. Throws Corrupt if a rank is missing.
SourcePtr try_join_ranks(const Probe& folder);

/// The same for the member of a step, which may be on one rank and never is a file that lies beside those folders.
SourcePtr try_open_step_ranks(const Probe& folder);

} // namespace shardscope::megatron
