#include "core/formats/orbax/orbax.hpp"
#include "core/formats/orbax/pytree.hpp"
#include "core/formats/orbax/step.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"
#include "core/storage/look_ahead.hpp"

#include <algorithm>
#include <array>

namespace shardscope::orbax {
namespace {

/// An old release leaves only the items to know a step by. A name with a digit is taken for a step of a run instead.
bool is_unmarked_step(const Probe& folder)
{
    bool has_pytree = false;
    for (const std::string& name : folder.names) {
        const Location item = folder.path / name;
        if (name.starts_with('.') || name == "commit_success.txt") {
            continue;
        }
        if (name.find_first_of("0123456789") != std::string::npos || !is_folder(item) || is_marked(item)) {
            return false;
        }
        has_pytree = has_pytree || is_pytree(item);
    }
    return has_pytree;
}

bool is_own_name(std::string_view name)
{
    constexpr auto names =
        std::to_array<std::string_view>({"_METADATA", "_sharding", "_strings.json", "array_metadatas", "checkpoint",
                                         "d", "manifest.ocdbt", "commit_success.txt", step_file, v1_marker_file});
    return std::ranges::count(names, name) > 0 || name.starts_with("ocdbt.process_");
}

/// The checkpoint that `path` is a part of. A stranger's file that merely lies in one is not.
std::optional<Location> enclosing_checkpoint(const Location& path)
{
    std::vector<Location> above;
    for (Location inner = path.absolute().normal(); !inner.is_top(); inner = inner.parent()) {
        above.push_back(inner.parent() / step_file);
    }
    examine_ahead(above);
    bool in_array = false;
    Location part = path.absolute().normal();
    for (; !part.is_top(); part = part.parent()) {
        Location folder = part.parent();
        in_array = in_array || is_file(part / ".zarray") || is_file(part / "zarr.json");
        const bool is_own = in_array || is_own_name(part.name());
        if (is_own ? is_marked(folder) || is_pytree(folder)
                   : is_marked(folder) && is_folder(part) && json_item_file(part)) {
            return folder;
        }
    }
    return std::nullopt;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    reject_temporary(probe.path);
    if (probe.is_folder() && (is_marked(probe.path) || is_pytree(probe.path) || is_unmarked_step(probe))) {
        return open_folder(probe.path, "");
    }
    if (const auto whole = enclosing_checkpoint(probe.path)) {
        return open_folder(*whole, fmt::format("{} is one part of an Orbax checkpoint, so all of {} was opened.",
                                               probe.path.name(), *whole));
    }
    if (probe.holds("manifest.ocdbt") || probe.holds("_sharding")) {
        return open_folder(probe.path, "");
    }
    return nullptr;
}

} // namespace shardscope::orbax
