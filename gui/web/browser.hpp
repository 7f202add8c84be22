#pragma once

#include "core/cli/browser.hpp"

namespace shardscope::web {

/// What the command line needs for `serve` and `--report`.
const cli::Browser& browser();

} // namespace shardscope::web
