#pragma once

#include "core/model/format_traits.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/resolve/resolve.hpp"

namespace shardscope {

/// The mesh of the result: one rank for a format that is a single file. Throws Usage if the recipe asks for more.
Mesh output_mesh(const Checkpoint& source, const Recipe& recipe);

/// The format of the result. "same" is that of the source, unless the source is a step. Throws Usage.
const FormatTraits& result_traits(const Checkpoint& source, const Recipe& recipe);

/// Fits the drafts to what the output format can hold. What has to be left out gets a notice, and what would be lost
/// or confused, such as a dtype that it lacks or two names that become one, a conflict with the rule that mends it.
/// So is a result that would hold nothing of `source`. Throws Usage if that is empty itself, and the format cannot be.
void fit_to_format(Resolution& resolution, const Checkpoint& source, const Recipe& recipe);

/// The fitting of fit_to_format, for the drafts of one member of a step.
void fit_member_to_format(Resolution& resolution, const StepMember& member, std::span<Draft* const> drafts);

} // namespace shardscope
