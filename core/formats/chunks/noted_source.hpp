#pragma once

#include "core/formats/source.hpp"

namespace shardscope {

/// `source`, with `note` before its own notes.
SourcePtr with_note(SourcePtr source, Message note, Notice::Level level = Notice::Level::Note);

/// `source`, which was put together from `parts`, with their Source::file_faults after its own.
SourcePtr with_checks_of(SourcePtr source, std::vector<SourcePtr> parts);

} // namespace shardscope
