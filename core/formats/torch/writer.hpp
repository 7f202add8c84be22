#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

/// The parts of an OutputFormat: one file, or for several ranks a folder with a file for each.
namespace shardscope::torch {

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);

std::optional<std::string> overwrite_objection(const Probe& existing);

/// For the member of a step that has a file for each rank.
void rehearse_rank_files(const Checkpoint& target);

SourcePtr read_back(const Checkpoint& target, const Location& path);

} // namespace shardscope::torch
