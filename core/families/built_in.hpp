#pragma once

#include <span>
#include <string_view>

namespace shardscope::families {

struct BuiltInFile {
    /// Without its folder and its suffix.
    std::string_view name;
    std::string_view json;
};

/// The files of resources/families and of resources/layouts.
std::span<const BuiltInFile> family_files();
std::span<const BuiltInFile> layout_files();

} // namespace shardscope::families
