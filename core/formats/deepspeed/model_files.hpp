#pragma once

#include "core/storage/location.hpp"

#include <functional>
#include <string>
#include <vector>

namespace shardscope::deepspeed {

/// Checks every checksum in the model files of a tag, and gives a sentence for each file that fails. DeepSpeed loads
/// copies of the weights from them that no leaf is read from. `poll` is called often, and may throw.
std::vector<Message> model_file_faults(const Location& folder, const std::function<void()>& poll);

} // namespace shardscope::deepspeed
