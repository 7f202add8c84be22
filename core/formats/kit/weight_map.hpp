#pragma once

#include "core/formats/probe.hpp"
#include "core/model/path.hpp"

#include <functional>

namespace shardscope {

inline constexpr std::uint64_t max_weight_map_bytes = std::uint64_t{256} << 20U;

/// Whether the probed file is a Hugging Face index: JSON whose `weight_map` gives each tensor's file.
bool is_weight_map(const Probe& probe);

/// The tensors that the index at `index` lists, each from the file that it names, which `open_part` opens.
/// A file that cannot be opened leaves its tensors damaged. `path_of_name` turns a name in the index into a path.
SourcePtr open_weight_map(const Location& index, const std::string& format,
                          const std::function<SourcePtr(const Location&)>& open_part,
                          std::string (*path_of_name)(std::string_view) = escape_key);

} // namespace shardscope
