#include "core/families/built_in.hpp"

#include <array>

namespace shardscope::families {

std::span<const BuiltInFile> family_files()
{
    static constexpr auto files = std::to_array<BuiltInFile>({
#include "families.inc"
    });
    return files;
}

std::span<const BuiltInFile> layout_files()
{
    static constexpr auto files = std::to_array<BuiltInFile>({
#include "layouts.inc"
    });
    return files;
}

} // namespace shardscope::families
