#pragma once

#include "core/storage/byte_source.hpp"

#include <filesystem>
#include <vector>

namespace shardscope {

/// Notes the file's size and modification time, and opens it when it is first read. A read fails if the file has
/// changed, been replaced or been deleted since. Throws NotFound, calling the file missing.
ByteSourcePtr open_input(const std::filesystem::path& file);

/// `folder`/`name`, for a name found inside a checkpoint. Throws Corrupt if it is absolute or climbs out.
std::filesystem::path member_path(const std::filesystem::path& folder, std::string_view name);

/// The names in `folder` in natural order.
std::vector<std::string> list_folder(const std::filesystem::path& folder);

/// These follow symbolic links, and are false for whatever cannot be examined.
bool is_file(const std::filesystem::path& path);
bool is_folder(const std::filesystem::path& path);

/// The folder that holds `file`; "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& file);

/// Throws Corrupt, saying how to fetch the real file, if `file` is a Git LFS pointer.
void reject_lfs_pointer(const ByteSource& file);

} // namespace shardscope
