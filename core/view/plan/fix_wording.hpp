#pragma once

#include "core/view/wording.hpp"

#include <string>

namespace shardscope {

/// As worded, for a message that is shown with its fixes_for. A remedy that would have to be typed names its button.
std::string worded_beside_fixes(const Message& message, Face face, const Recipe& recipe = {});

} // namespace shardscope
