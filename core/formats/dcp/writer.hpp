#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

/// The parts of an OutputFormat.
namespace shardscope::dcp {

inline constexpr const char* written_metadata_name = ".metadata";

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);

std::optional<std::string> overwrite_objection(const Probe& existing);

} // namespace shardscope::dcp
