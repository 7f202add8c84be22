#include "core/formats/open.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/discover/folder_search.hpp"
#include "core/formats/discover/whereabouts.hpp"
#include "core/formats/joining/join.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

namespace shardscope {

namespace {

SourcePtr open_probed(const Probe& probe)
{
    if (SourcePtr source = find_checkpoint(probe, Readers::AsLastResort)) {
        // A file that was found in a folder or an archive belongs with what lies beside it.
        const Location found = source->checkpoint().location;
        return found != probe.path && source->checkpoint().files.empty() && is_file(found) ? with_file_listed(source)
                                                                                           : source;
    }
    const Location& name = probe.path;
    if (probe.is_folder()) {
        fail(ErrorKind::Unsupported, "{} holds no checkpoint of a known format", name);
    }
    if (probe.head.empty()) {
        fail(Cause::Truncated, "{} is empty, so it was truncated or never written; copy it again", name);
    }
    fail(ErrorKind::Unsupported, "{} is not a checkpoint of a known format", name);
}

} // namespace

SourcePtr open_checkpoint(const std::filesystem::path& path, const OpenOptions& options)
{
    // With its slash, the name of a zip would be that of the folder in it.
    const Probe probe = Probe::of(path.has_filename() || !path.has_relative_path() ? path : path.parent_path());
    if ((resolved_path(probe.path).key() + '/').find(fmt::format("{}/", staging_suffix)) != std::string::npos) {
        fail(Cause::Unfinished,
             "{} is an unfinished save, left by a job that is running or was killed; run that job again", probe.path);
    }
    const SourcePtr source = open_probed(probe);
    const auto whole = whole_of(source->checkpoint().location);
    if (!options.merge.empty()) {
        return ranks::join(whole && whole->is_per_rank ? open_rank_siblings(whole->part) : source, options.merge,
                           options.fused);
    }
    return whole ? with_note(source, whole->note, Notice::Level::Warning) : source;
}

} // namespace shardscope
