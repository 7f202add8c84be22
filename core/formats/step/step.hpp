#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/source.hpp"
#include "core/formats/writer.hpp"
#include "core/steps/step.hpp"

/// A whole training step as one checkpoint, whose members are checkpoints of the other formats.
namespace shardscope::step {

/// All its members as one tree. One that is missing or does not open is a damaged leaf. `opened`, if given, is the
/// checkpoint that the step's folder itself opens as.
SourcePtr open_whole(const Step& step, const SourcePtr& opened = nullptr);

/// Its model alone. Null if it names none; throws if it should have one.
SourcePtr open_model(const Step& step);

/// `model`, with notices on what else the step holds.
SourcePtr with_rest_noted(SourcePtr model, const Step& step);

/// Null if the member holds no checkpoint.
SourcePtr open_member(const Location& folder, const Step::Member& member);

// The parts of the OutputFormat "same".
std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context);
std::optional<std::string> overwrite_objection(const Probe& existing);
SourcePtr read_back(const Checkpoint& target, const Location& path);
void rehearse(const Checkpoint& target);

} // namespace shardscope::step
