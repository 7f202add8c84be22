#pragma once

#include "core/plan/resolve/draft.hpp"
#include "core/plan/spelling/loader_settings.hpp"

#include <span>

namespace shardscope {

/// If `path` is the count of samples of a StatefulDataLoader, what its state's paths start with: "" or "loader/".
std::optional<std::string_view> torchdata_prefix(std::string_view path);

/// Whether a path, with that prefix taken off, belongs to the state.
bool is_torchdata_path(std::string_view path);

/// The state as it was saved, from the drafts of all ranks. `saved_ranks` is absent if nothing says it.
/// Throws Conflict, with the settings that are missing or the reason why none would do.
LoaderState convert_torchdata(std::span<Draft* const> drafts, std::string_view prefix, const LoaderSettings& settings,
                              std::optional<std::int64_t> saved_ranks);

} // namespace shardscope
