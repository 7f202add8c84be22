#pragma once

#include <filesystem>
#include <string>

namespace shardscope {

/// Throws Usage if `destination` is, holds or lies inside the checkpoint at `source`.
void require_apart_from_source(const std::filesystem::path& destination, const std::string& source);

} // namespace shardscope
