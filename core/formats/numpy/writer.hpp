#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

/// The parts of the OutputFormat "npz".
namespace shardscope::numpy {

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);

std::optional<std::string> overwrite_objection(const Probe& existing);

} // namespace shardscope::numpy
