#pragma once

#include "core/model/path.hpp"

namespace shardscope {

/// `path` with `.` for each fold: the name that a flat state dict would give it.
inline std::string dotted_path(std::string_view path)
{
    std::string text;
    for (std::size_t at = 0; at < path.size();) {
        const std::size_t fold = fold_length(path, at);
        text += fold > 0 ? '.' : path[at];
        at += fold > 0 ? fold : 1;
    }
    return text;
}

} // namespace shardscope
