#include "core/formats/archive/archive.hpp"
#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/discover/folder_search.hpp"
#include "core/formats/kit/grafting.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/archive_store.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>

namespace shardscope::archive {
namespace {

constexpr std::size_t max_members_tried = 10'000;
constexpr std::size_t max_members_named = 8;

void reject_compressed(const Probe& probe)
{
    using namespace std::string_view_literals;
    constexpr auto signatures = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"\x1F\x8B\x08", "gzip"}, {"\x28\xB5\x2F\xFD", "zstd"}, {"BZh", "bzip2"}, {"\xFD\x37zXZ\0"sv, "xz"}});
    for (const auto& [signature, program] : signatures) {
        if (probe.head.starts_with(signature)) {
            fail(ErrorKind::Unsupported,
                 "{} is compressed with {}, so it cannot be read in place; unpack it with 'tar -xf', or with '{} -d' "
                 "if it is not a tar",
                 probe.path, program, program);
        }
    }
}

/// Most archives have everything in one folder.
Location content_folder(const Location& top)
{
    std::vector<std::string> names = list_folder(top);
    std::erase_if(names, [](const std::string& name) { return name.starts_with("._"); });
    return names.size() == 1 && is_folder(top / names.front()) ? content_folder(top / names.front()) : top;
}

/// Null if the folder holds no checkpoint or several, or if only its name could tell what the one is a part of.
SourcePtr open_as_folder(const Location& folder)
{
    try {
        const SourcePtr source = find_checkpoint(Probe::of(folder), Readers::AsLastResort);
        const Location found = source ? source->checkpoint().location : "";
        return source && (is_folder(found) || !found.extension().empty()) ? source : nullptr;
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::Usage) {
            throw;
        }
        return nullptr;
    }
}

class ArchiveTree {
public:
    explicit ArchiveTree(const Location& archive) : archive_(archive), builder_("archive", archive) {}

    void add_folder(const Location& folder, const std::string* path)
    {
        for (const std::string& name : list_folder(folder)) {
            if (++members_tried_ > max_members_tried) {
                fail(ErrorKind::Unsupported, "{} has over {}, which are not searched; name one, as in {}", archive_,
                     count_of(max_members_tried, "member"), folder / name);
            }
            const std::string below = child_path(path, name);
            if (!name.starts_with("._") && !add_member(folder / name, below)) {
                if (is_folder(folder / name)) {
                    add_folder(folder / name, &below);
                } else {
                    others_.push_back(file_name((folder / name).key().substr(1)));
                }
            }
        }
    }

    SourcePtr build() &&
    {
        Checkpoint& checkpoint = builder_.checkpoint();
        if (checkpoint.leaves.empty()) {
            return nullptr;
        }
        checkpoint.fingerprint = Fingerprint().add_file(archive_).text();
        checkpoint.has_checksums =
            std::ranges::all_of(parts_, [](const SourcePtr& part) { return part->checkpoint().has_checksums; });
        if (!others_.empty()) {
            add_notice(checkpoint, say("Left out the members of the archive that are not checkpoints: {}",
                                       listed(std::span(others_).first(std::min(others_.size(), max_members_named)),
                                              others_.size())));
        }
        return with_checks_of(std::move(builder_).build(), std::move(parts_));
    }

private:
    /// False if the member is not itself a checkpoint.
    bool add_member(const Location& member, const std::string& path)
    {
        SourcePtr source;
        try {
            source = open_exactly(Probe::of(member));
        } catch (const Error& error) {
            if (error.kind() == ErrorKind::Usage) {
                throw;
            }
            builder_.add(damaged({.path = path}, damage_from(error)));
            return true;
        }
        if (source && is_folder(member) && Location(source->checkpoint().location) != member) {
            return false; // A reader found one file in the folder, and there may be more.
        }
        if (source) {
            add_tree(source, path);
        }
        return source != nullptr;
    }

    void add_tree(const SourcePtr& source, const std::string& path)
    {
        const Checkpoint& part = source->checkpoint();
        if (part.mesh.ranks() > 1) {
            fail(ErrorKind::Usage, "{} holds several checkpoints, some of them sharded; name one, as in {}", archive_,
                 file_name(part.location));
        }
        graft_source(builder_, source, path);
        for (const Notice& notice : part.notices) {
            add_notice(builder_.checkpoint(), say("{}: {}", leaf_name(path), notice.message), notice.level);
        }
        parts_.push_back(source);
    }

    Location archive_;
    SourceBuilder builder_;
    std::vector<SourcePtr> parts_;
    std::vector<Message> others_;
    std::size_t members_tried_ = 0;
};

} // namespace

Location content_of(const Location& file)
{
    return content_folder(top_of_archive(file));
}

SourcePtr try_open(const Probe& probe)
{
    // An archive may hold itself, so those within one are not entered.
    if (probe.is_folder() || archive_around(probe.path)) {
        return nullptr;
    }
    reject_compressed(probe);
    if (!is_archive(probe.head)) {
        return nullptr;
    }
    const Location content = content_of(probe.path);
    if (const SourcePtr source = open_as_folder(content)) {
        return with_note(source, say("Opened {}, in the archive", file_name(source->checkpoint().location)));
    }
    ArchiveTree tree(probe.path);
    tree.add_folder(content, nullptr);
    return std::move(tree).build();
}

} // namespace shardscope::archive
