#include "core/formats/orbax/orbax.hpp"
#include "core/formats/orbax/pytree_metadata.hpp"
#include "core/formats/orbax/step.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope::orbax {
namespace {

bool consists_of(std::string_view text, std::string_view letters)
{
    return text.find_first_not_of(letters) == std::string_view::npos;
}

/// `file` is relative to the pytree's folder.
bool is_own_file(std::string_view file, const std::set<std::string, std::less<>>& arrays)
{
    constexpr auto top_files = std::to_array<std::string_view>(
        {"_METADATA", "_sharding", "_strings.json", "manifest.ocdbt", "commit_success.txt", step_file});
    if (std::ranges::count(top_files, file) > 0 || file.starts_with("array_metadatas/process_")) {
        return true;
    }
    const std::string_view in_store = file.starts_with("ocdbt.process_") ? file.substr(file.find('/') + 1) : file;
    if (in_store == "manifest.ocdbt" ||
        (in_store.starts_with("d/") && consists_of(in_store.substr(2), "0123456789abcdef"))) {
        return true;
    }
    for (auto end = file.find('/'); end != std::string_view::npos; end = file.find('/', end + 1)) {
        const std::string_view key = file.substr(end + 1);
        if (arrays.contains(file.substr(0, end)) &&
            (key == ".zarray" || key == "zarr.json" || consists_of(key, "c0123456789./"))) {
            return true;
        }
    }
    return false;
}

/// The first file under `top`/`within` that Orbax would not have written. A link to a folder counts as a file.
std::optional<std::string> strange_file(const Location& top, const std::string& within,
                                        const std::set<std::string, std::less<>>& arrays)
{
    for (const StoreEntry& entry : top.store().list(top / within)) {
        std::string name = within + entry.name;
        if (entry.kind == StoreEntry::Kind::Folder && !entry.is_link) {
            if (auto found = strange_file(top, name + '/', arrays)) {
                return found;
            }
        } else if (!is_own_file(name, arrays)) {
            return name;
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    if (!existing.is_folder() || !is_file(existing.path / "_METADATA")) {
        return "it is not the folder of one Orbax pytree";
    }
    try {
        std::set<std::string, std::less<>> arrays;
        for (const SavedLeaf& leaf : read_pytree_metadata(existing.path / "_METADATA").leaves) {
            arrays.insert(leaf.name);
        }
        if (const auto name = strange_file(existing.path, "", arrays)) {
            return fmt::format("it holds '{}', which is no part of the Orbax checkpoint", *name);
        }
    } catch (const Error& error) {
        return fmt::format("it cannot be examined ({})", error);
    }
    return std::nullopt;
}

} // namespace shardscope::orbax
