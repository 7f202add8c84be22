#pragma once

#include "core/cli/arguments/command.hpp"

#include <span>

namespace shardscope::cli {

/// "shardscope ls CKPT [PATTERN...] [options]"
std::string usage_line(const Command& command);

std::string command_help(const Command& command);
std::string program_help(const std::vector<Command>& commands);

/// What most people come for, which the help and the man page lead with.
std::span<const Example> common_jobs();

} // namespace shardscope::cli
