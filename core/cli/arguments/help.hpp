#pragma once

#include "core/cli/arguments/command.hpp"

namespace shardscope::cli {

/// "shardscope ls CKPT [PATTERN...] [options]"
std::string usage_line(const Command& command);

std::string command_help(const Command& command);
std::string program_help(const std::vector<Command>& commands);

} // namespace shardscope::cli
