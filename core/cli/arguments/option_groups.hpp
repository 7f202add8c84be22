#pragma once

#include "core/cli/arguments/command.hpp"

#include <string_view>
#include <vector>

namespace shardscope::cli {

struct OptionGroup {
    std::string_view heading;
    std::vector<Option> options;
};

/// Each option once, as the help and the man page show them: Command::common_options first, and the rest by topic.
/// A command that names no common options has a single group.
std::vector<OptionGroup> option_groups(const Command& command);

} // namespace shardscope::cli
