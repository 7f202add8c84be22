#pragma once

#include "core/cli/arguments/command.hpp"

namespace shardscope::cli {

/// shardscope(1), as roff in UTF-8.
std::string man_page(const std::vector<Command>& commands, std::string_view version);

} // namespace shardscope::cli
