#pragma once

#include "core/formats/source.hpp"
#include "core/storage/location.hpp"

namespace shardscope::orbax {

/// On an object store, Orbax takes a folder for finished only if it has this.
inline constexpr const char* commit_file = "commit_success.txt";

inline constexpr std::string_view step_file = "_CHECKPOINT_METADATA";
inline constexpr std::string_view v1_marker_file = "orbax.checkpoint";

/// Whether `folder` has one of the files above, which old releases do not write.
bool is_marked(const Location& folder);

/// The one file of `folder`, if that is what a JSON item looks like.
std::optional<std::string> json_item_file(const Location& folder);

/// Throws Corrupt if `path`, or a folder above it, has the name that Orbax gives a save in progress.
void reject_temporary(const Location& path);

/// `folder` is one item, or a step of several. `note` may be empty.
SourcePtr open_folder(const Location& folder, const std::string& note);

} // namespace shardscope::orbax
