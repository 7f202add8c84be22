#include "core/run/write/destination.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

namespace shardscope {
namespace {

bool is_one_file(const Plan& plan, const Location& resolved)
{
    const OutputFormat& format = output_format(plan.target.format);
    return format.is_one_file != nullptr && format.is_one_file(plan.target, resolved);
}

} // namespace

std::vector<Notice> require_replaceable(const Plan& plan, const Location& destination, bool overwrite)
{
    if (destination.empty()) {
        fail(ErrorKind::Usage, "the destination is empty; give a path");
    }
    const Location resolved = resolved_path(destination);
    if (plan.recipe.max_shard_bytes && is_one_file(plan, resolved)) {
        fail(ErrorKind::Usage, "{} is for a Hugging Face folder, but {} names one file; drop the option or the suffix",
             option_name("max-shard-size"), destination);
    }
    for (const PlanSource& source : plan.sources) {
        require_apart_from_source(destination, source.location);
    }
    if (!examine(resolved)) {
        return {};
    }
    if (!overwrite) {
        fail(ErrorKind::Usage, "{} already exists; choose another destination, or replace it with {}", destination,
             remedy("overwrite"));
    }
    if (!is_folder(resolved) || !list_folder(resolved).empty()) {
        if (const auto objection = output_format(plan.target.format).overwrite_objection(Probe::of(resolved))) {
            fail(ErrorKind::Usage, "{} will not be overwritten, because {}; choose another destination", destination,
                 *objection);
        }
    }
    if (const auto named = examine(destination.normal()); named && named->is_link) {
        return {{Notice::Level::Warning, say("the job replaces {}, to which {} is a link", resolved, destination)}};
    }
    return {};
}

std::vector<Notice> examine_destination(const Plan& plan, const Location& destination, bool overwrite)
{
    std::vector<Notice> notices = require_replaceable(plan, destination, overwrite);
    destination.store().check_publishing(destination, !is_one_file(plan, resolved_path(destination)));
    return notices;
}

void require_free_space(const Location& destination, std::uint64_t needed_bytes)
{
    if (const auto free = destination.store().free_bytes(destination); free && needed_bytes > *free) {
        fail(Cause::NoSpace,
             "cannot write {}: the disk is full ({} is needed and {} is free); free some space or choose another "
             "destination",
             destination, format_bytes(needed_bytes), format_bytes(*free));
    }
}

std::vector<Notice> compare_companions(const OutputFormat& format, const Location& staged, const Location& destination)
{
    std::vector<Notice> notices;
    if (format.is_companion == nullptr || !is_folder(destination)) {
        return notices;
    }
    for (const std::string& name : list_folder(destination)) {
        if (!format.is_companion(name)) {
            continue;
        }
        if (!is_file(staged / name)) {
            fail(ErrorKind::Usage,
                 "{} will not be overwritten, because its '{}' would be lost; move that file, or choose another "
                 "destination",
                 destination, name);
        }
        if (digest_of(*open_input(staged / name)) != digest_of(*open_input(destination / name))) {
            notices.push_back(
                {Notice::Level::Warning,
                 say("{} differed from the source's, and was replaced; any edits to it must be made again",
                     destination / name)});
        }
    }
    return notices;
}

void check_side_file(const Location& file, const Plan& plan, const Location& destination)
{
    for (const PlanSource& source : plan.sources) {
        require_apart_from_source(file, source.location);
    }
    if (!destination.empty() && (lies_within(file, destination) || lies_within(destination, file))) {
        fail(ErrorKind::Usage,
             "{} would be in the way of the destination {}, which is written whole; put it beside that", file,
             destination);
    }
}

} // namespace shardscope
