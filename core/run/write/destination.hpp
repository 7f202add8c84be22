#pragma once

#include "core/formats/table.hpp"
#include "core/plan/plan.hpp"
#include "core/run/write/source_guard.hpp"

/// What may be written where.
namespace shardscope {

/// Throws Usage if `destination` would harm a source, or exists and may not be replaced. Only reads.
/// Gives what a person should know about what will be replaced.
std::vector<Notice> require_replaceable(const Plan& plan, const Location& destination, bool overwrite);

/// check_destination: require_replaceable, and a rehearsal of publishing.
std::vector<Notice> examine_destination(const Plan& plan, const Location& destination, bool overwrite);

void require_free_space(const Location& destination, std::uint64_t needed_bytes);

/// People add configs and tokenizers to a folder of weights, and edit them. Throws Usage if `destination` has one that
/// `staged` lacks, and gives a warning for each that differs.
std::vector<Notice> compare_companions(const OutputFormat& format, const Location& staged, const Location& destination);

/// Throws Usage if a plan, recipe or report at `file` would touch a source of `plan`, or stand in the way of its
/// `destination`, which may be empty.
void check_side_file(const Location& file, const Plan& plan, const Location& destination);

} // namespace shardscope
