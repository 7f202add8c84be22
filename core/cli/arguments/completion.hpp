#pragma once

#include "core/cli/arguments/command.hpp"

namespace shardscope::cli {

/// A script that completes commands, their options and paths. Throws Usage unless `shell` is bash, zsh or fish.
std::string completion_script(const std::vector<Command>& commands, std::string_view shell);

} // namespace shardscope::cli
