#pragma once

#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// The names that `--to` takes.
std::span<const std::string_view> output_format_names();

/// The mesh of the result: one rank for a format that is a single file. Throws Usage if the recipe asks for more.
Mesh output_mesh(const Checkpoint& source, const Recipe& recipe);

/// Fits the drafts to what the output format can hold. What has to be left out gets a warning, and what would be lost
/// or confused, such as a dtype that it lacks or two names that become one, a conflict with the rule that mends it.
void fit_to_format(Resolution& resolution);

} // namespace shardscope
