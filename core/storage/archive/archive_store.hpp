#pragma once

#include "core/storage/store.hpp"

namespace shardscope {

/// Whether a file that starts with `head` is a tar or a zip archive.
bool is_archive(std::string_view head);

/// The top folder of the archive `file`, in a read-only store of its members, whose addresses go on from the
/// archive's: "model.nemo/weights/.metadata". Members are read in place, but one that a zip has compressed is first
/// inflated into the temporary folder, since readers jump about in a file.
Location top_of_archive(const Location& file);

/// The member that the local `path` names, if a part of it before a slash is an archive.
std::optional<Location> locate_in_archive(const std::string& path);

/// The same in a distant store, where only what is named like an archive, or has been opened as one, is asked about.
std::optional<Location> locate_in_distant_archive(const Location& location);

/// The archive that `location` lies in, if it does.
std::optional<Location> archive_around(const Location& location);

} // namespace shardscope
