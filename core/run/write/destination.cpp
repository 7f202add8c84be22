#include "core/run/write/destination.hpp"

#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/run/job.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <algorithm>

namespace shardscope {

namespace fs = std::filesystem;

namespace {

bool lies_within(const fs::path& inner, const fs::path& outer)
{
    // By identity too, since bind mounts and case-blind file systems give one folder several names.
    std::error_code ignored;
    for (fs::path at = inner;; at = at.parent_path()) {
        if (at == outer || fs::equivalent(at, outer, ignored)) {
            return true;
        }
        if (!at.has_relative_path()) {
            return false;
        }
    }
}

} // namespace

void require_apart_from_source(const fs::path& destination, const std::string& source)
{
    std::error_code ignored;
    if (!fs::exists(source, ignored)) {
        return;
    }
    const std::string name = destination.string();
    const fs::path resolved = resolved_path(destination).key();
    const fs::path location = resolved_path(source).key();
    if (lies_within(location, resolved)) {
        fail(ErrorKind::Usage, "{} is or holds the source {}, which is never modified; choose another destination",
             name, source);
    }
    if (lies_within(resolved, location)) {
        fail(ErrorKind::Usage, "{} lies inside the source {}, which is never modified; choose another destination",
             name, source);
    }
}

void check_destination(const Plan& plan, const fs::path& destination, bool overwrite)
{
    const std::string name = destination.string();
    if (name.empty()) {
        fail(ErrorKind::Usage, "the destination is empty; give a path");
    }
    const fs::path resolved = resolved_path(destination).key();
    const OutputFormat& format = output_format(plan.target.format);
    if (plan.recipe.max_shard_bytes && format.names_one_file != nullptr && format.names_one_file(resolved)) {
        fail(ErrorKind::Usage,
             "--max-shard-size is for a Hugging Face folder, but {} names one file; drop the option or the suffix",
             name);
    }
    for (const PlanSource& source : plan.sources) {
        require_apart_from_source(destination, source.location);
    }
    std::error_code ignored;
    if (!fs::exists(fs::symlink_status(resolved, ignored))) {
        return;
    }
    if (!overwrite) {
        fail(ErrorKind::Usage, "{} already exists; choose another destination, or replace it with --overwrite", name);
    }
    if (is_folder(resolved) && list_folder(resolved).empty()) {
        return;
    }
    if (const auto objection = format.overwrite_objection(Probe::of(resolved))) {
        fail(ErrorKind::Usage, "{} will not be overwritten, because {}; choose another destination", name, *objection);
    }
}

} // namespace shardscope
