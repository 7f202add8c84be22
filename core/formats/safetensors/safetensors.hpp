#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

namespace shardscope::safetensors {

/// As in transformers, it counts the tensors' bytes, and a larger tensor gets a file of its own.
inline constexpr std::uint64_t default_max_shard_bytes = 5'000'000'000;

/// A single file, a Hugging Face folder, or its index file.
SourcePtr try_open(const Probe& probe);

/// Whether the writer makes `path` one file, rather than a Hugging Face folder.
bool names_one_file(const Location& path);

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);
std::optional<std::string> overwrite_objection(const Probe& existing);

} // namespace shardscope::safetensors
