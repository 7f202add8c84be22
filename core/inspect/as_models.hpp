#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

#include <string>
#include <utility>

namespace shardscope {

/// The models in two checkpoints, each in Hugging Face's layout, to be compared. One that has no config takes the file
/// or folder `config` or, if that is empty, the other's. A setting in which the two differ is a value under "config" in
/// both. Throws as a conversion does.
std::pair<SourcePtr, SourcePtr> as_models(const SourcePtr& a, const SourcePtr& b, const std::string& config,
                                          const WorkOptions& work);

} // namespace shardscope
