#pragma once

#include "core/formats/table.hpp"
#include "core/plan/plan.hpp"
#include "core/run/write/source_guard.hpp"

/// What may be written where.
namespace shardscope {

/// The same place from any working folder. Throws Usage for what is left of an address that was treated as a path.
Location absolute_destination(const Location& destination);

/// `recipe`, with the format that the destination's suffix asks for unless it has one. A suffix that several formats
/// share counts only for a result on one rank, and not for a folder that is there already.
Recipe with_format_for(Recipe recipe, const Checkpoint& source, const Location& destination);

/// Whether the destination's suffix asks for one file of the plan's format.
bool names_one_file(const Plan& plan, const Location& destination);

/// Says so if the destination's suffix is that of another format than the plan's.
std::vector<Notice> notices_on_name(const Plan& plan, const Location& destination);

/// Throws Usage if `destination` would harm a source, or exists and may not be replaced. Only reads.
/// Gives what a person should know about what will be replaced.
std::vector<Notice> require_replaceable(const Plan& plan, const Location& destination, bool overwrite);

/// check_destination: require_replaceable, and a rehearsal of publishing.
std::vector<Notice> examine_destination(const Plan& plan, const Location& destination, bool overwrite);

void require_free_space(const Location& destination, std::uint64_t needed_bytes);

/// Throws Usage if a recipe at `file` would touch `source`, which may be empty, or a checkpoint that the recipe names.
void check_recipe_file(const Location& file, const Recipe& recipe, const Location& source);

/// Throws Usage if a plan, recipe or report at `file` would touch a source of `plan`, or stand in the way of its
/// `destination`, which may be empty.
void check_side_file(const Location& file, const Plan& plan, const Location& destination);

} // namespace shardscope
