#pragma once

#include "core/cli/arguments/command.hpp"

#include <span>

namespace shardscope::cli {

/// Reads the words after the command's name. Throws Usage. With `--help`, operands may be missing.
Arguments parse_arguments(const Command& command, std::span<const std::string> typed);

} // namespace shardscope::cli
