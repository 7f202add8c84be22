#pragma once

#include "core/formats/source.hpp"

namespace shardscope {

/// `source`, with `note` before its own notes.
SourcePtr with_note(SourcePtr source, std::string note);

/// `source`, which was put together from `parts`, with their Source::check_files after its own.
SourcePtr with_checks_of(SourcePtr source, std::vector<SourcePtr> parts);

} // namespace shardscope
