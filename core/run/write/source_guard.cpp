#include "core/run/write/source_guard.hpp"

#include "core/formats/discover/whereabouts.hpp"
#include "core/model/fail.hpp"
#include "core/steps/numbered_names.hpp"
#include "core/storage/archive/archive_store.hpp"
#include "core/storage/files.hpp"

#include <functional>
#include <set>

namespace shardscope {
namespace {

using Identities = std::set<std::string>;

/// None for a folder that may not be listed, such as lost+found.
std::vector<StoreEntry> visible_entries(const Location& folder)
{
    try {
        return folder.store().list(folder);
    } catch (const Error& error) {
        if (error.message().facts().cause != Cause::Denied) {
            throw;
        }
        return {};
    }
}

/// Adds all that goes when `location` is replaced. A link counts as what it leads to, since a source may be reached
/// through it.
void add_replaced(const Location& location, const StoreEntry& entry, Identities& replaced)
{
    if (replaced.insert(entry.identity).second && entry.kind == StoreEntry::Kind::Folder && !entry.is_link) {
        for (const StoreEntry& inner : visible_entries(location)) {
            add_replaced(location / inner.name, inner, replaced);
        }
    }
}

/// Searches a source for what would be replaced.
class ReplacedSearch {
public:
    explicit ReplacedSearch(Identities replaced) : replaced_(std::move(replaced)) {}

    std::optional<Location> under(const Location& location, const std::optional<StoreEntry>& entry)
    {
        if (entry && replaced_.contains(entry->identity)) {
            return location;
        }
        if (entry && entry->kind == StoreEntry::Kind::Folder && entered_.insert(entry->identity).second) {
            for (const StoreEntry& inner : visible_entries(location)) {
                if (auto found = under(location / inner.name, inner)) {
                    return found;
                }
            }
        }
        return std::nullopt;
    }

    /// Among the other ranks or shards of the checkpoint of which `source` is a part.
    std::optional<Location> among_other_parts(const Location& source)
    {
        const auto whole = whole_of(source);
        if (!whole) {
            return std::nullopt;
        }
        const Location folder = folder_of(whole->part);
        if (whole->is_per_rank) {
            const SortedNames names = sort_names(folder, list_folder(folder));
            const Series* ranks = series_with(names.ranks, whole->part.name());
            for (const NumberedName& rank : ranks != nullptr ? *ranks : Series{}) {
                if (auto found = under(folder / rank.name, examine(folder / rank.name))) {
                    return found;
                }
            }
            return std::nullopt;
        }
        return first_file(folder, [&](const Location& file) {
            const auto its = whole_of(file);
            return file.name() == whole->path.name() || (its && its->path == whole->path);
        });
    }

    std::optional<Location> first_file(const Location& folder, const std::function<bool(const Location&)>& belongs)
    {
        for (const StoreEntry& entry : visible_entries(folder)) {
            if (replaced_.contains(entry.identity) && belongs(folder / entry.name)) {
                return folder / entry.name;
            }
        }
        return std::nullopt;
    }

private:
    Identities replaced_;
    Identities entered_;
};

std::optional<Location> file_at_risk(const Location& destination, const Location& source)
{
    const Location resolved = resolved_path(destination);
    const auto existing = examine(resolved);
    if (!existing || source.empty() || source.store().is_distant() != destination.store().is_distant()) {
        return std::nullopt;
    }
    Identities replaced;
    add_replaced(resolved, *existing, replaced);
    ReplacedSearch search(std::move(replaced));
    if (const auto entry = examine(source)) {
        const auto found = search.under(source, entry);
        return found ? found : search.among_other_parts(source);
    }
    // A TensorFlow checkpoint is known by the start that the names of its files share.
    const auto has_prefix = [&](const Location& file) { return file.name().starts_with(source.name() + '.'); };
    return is_folder(folder_of(source)) ? search.first_file(folder_of(source), has_prefix) : std::nullopt;
}

} // namespace

bool lies_within(const Location& inner, const Location& outer)
{
    if (inner.store().is_distant() != outer.store().is_distant()) {
        return false;
    }
    const Location resolved = resolved_path(outer);
    // By identity too, since bind mounts and case-blind file systems give one folder several names.
    for (Location at = resolved_path(inner);; at = at.parent()) {
        if (at == resolved || is_same_file(at, resolved)) {
            return true;
        }
        if (at.is_top()) {
            return false;
        }
    }
}

void require_apart_from_source(const Location& destination, const Location& source)
{
    const auto refuse = [&](std::string_view relation, const Message& what) {
        fail(ErrorKind::Usage, "{} {} {}, which is never modified; choose another destination", destination, relation,
             what);
    };
    if (const auto archive = archive_around(source)) {
        require_apart_from_source(destination, *archive);
    } else if (examine(source)) {
        if (lies_within(source, destination)) {
            refuse("is or holds", say("the source {}", source));
        }
        if (lies_within(destination, source)) {
            refuse("lies inside", say("the source {}", source));
        }
    }
    if (const auto file = file_at_risk(destination, source)) {
        refuse("is or holds", say("the same file as {} of the source", *file));
    }
}

} // namespace shardscope
