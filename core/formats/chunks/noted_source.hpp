#pragma once

#include "core/formats/source.hpp"

namespace shardscope {

/// `source`, with `note` before its own notes.
SourcePtr with_note(SourcePtr source, Message note, Notice::Level level = Notice::Level::Note);

/// `source`, which is one file, with that as its Checkpoint::files.
SourcePtr with_file_listed(SourcePtr source);

/// `source`, which was put together from `parts`, with their Source::file_faults after its own.
SourcePtr with_checks_of(SourcePtr source, std::vector<SourcePtr> parts);

/// `source` without its Checkpoint::computed, so that any recipe can be planned on it.
SourcePtr as_if_saved(SourcePtr source);

} // namespace shardscope
