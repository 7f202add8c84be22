#pragma once

#include "core/formats/probe.hpp"
#include "core/model/path.hpp"

#include <functional>

/// A model whose tensors are spread over several files, each of which holds whole ones.
namespace shardscope {

inline constexpr std::uint64_t max_weight_map_bytes = std::uint64_t{256} << 20U;

using OpenPart = std::function<SourcePtr(const Location&)>;

/// Whether the probed file is a Hugging Face index: JSON whose `weight_map` gives each tensor's file.
bool is_weight_map(const Probe& probe);

/// The tensors that the index at `index` lists, each from the file that it names, which `open_part` opens; and then
/// those that these files hold besides, as transformers loads them too.
/// A file that cannot be opened leaves its tensors damaged. `path_of_name` turns a name in the index into a path.
SourcePtr open_weight_map(const Location& index, const std::string& format, const OpenPart& open_part,
                          std::string (*path_of_name)(std::string_view) = escape_key);

/// For a folder with no usual index: the one index of a variant, or else the one whole set of numbered shards, whose
/// names end in `extension`. Null if there is neither. Throws if there are several, or if a shard is missing.
SourcePtr open_other_shards(const Probe& folder, std::string_view extension, const std::string& format,
                            const OpenPart& open_part);

} // namespace shardscope
