#pragma once

#include <filesystem>

namespace shardscope {

/// Gives `staged`, and all in it, the mode, access list, group and owner of its like in `old`: the entry of the same
/// name, or else the most private of its kind. Where the group cannot be had, its members get no more than others.
/// Does nothing if `old` is absent.
void inherit_permissions(const std::filesystem::path& staged, const std::filesystem::path& old);

} // namespace shardscope
