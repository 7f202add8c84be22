#include "core/view/job_text.hpp"

#include "core/families/expansion.hpp"
#include "core/model/address.hpp"
#include "core/model/error.hpp"
#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/python_call.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/storage/address_text.hpp"
#include "core/storage/location.hpp"

#include <algorithm>
#include <cmath>

namespace shardscope {
namespace {

std::string format_duration(double seconds)
{
    if (seconds < 90) {
        return fmt::format("{:.0f} s", std::ceil(seconds));
    }
    return seconds < 90 * 60 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_rate(std::uint64_t size_bytes, double seconds)
{
    return format_bytes(static_cast<std::uint64_t>(static_cast<double>(size_bytes) / seconds)) + "/s";
}

std::string absolute_text(const std::string& path)
{
    // Locating an address may ask the network whether it leads through an archive.
    if (path.empty() || is_address(path)) {
        return with_credential_aside(path);
    }
    try {
        return Location(path).absolute().text();
    } catch (const Error&) {
        return path; // It leads through an archive that cannot be read.
    }
}

} // namespace

std::string describe(const Progress& progress, double seconds)
{
    const bool moves_bytes = progress.phase == Phase::Copying || progress.phase == Phase::Verifying;
    if (!moves_bytes || progress.done_bytes == 0 || progress.done_bytes > progress.total_bytes || seconds <= 0) {
        return fmt::format("{}…", name_of(progress.phase));
    }
    const auto left_bytes = static_cast<double>(progress.total_bytes - progress.done_bytes);
    return fmt::format("{}{} · {} left", progress.phase == Phase::Verifying ? "reading " : "",
                       format_rate(progress.done_bytes, seconds),
                       format_duration(seconds * left_bytes / static_cast<double>(progress.done_bytes)));
}

std::string describe(const JobResult& result)
{
    std::string text = fmt::format("Wrote {} in {:.2f} s", format_bytes(result.bytes.written), result.seconds);
    if (result.seconds > 0) {
        text += fmt::format(" ({})", format_rate(result.bytes.written, result.seconds));
    }
    return text;
}

std::vector<Notice> notices_of(const JobResult& result)
{
    return detailed(result.warnings, result.notices, Notice::Level::Warning);
}

Recipe with_absolute_paths(Recipe recipe)
{
    std::vector<std::string*> paths{&recipe.like, &recipe.config};
    for (std::string* layout : {&recipe.to_layout, &recipe.from_layout}) {
        if (std::ranges::count(families::layout_names(), *layout) == 0) {
            paths.push_back(layout);
        }
    }
    for (Fallback& fallback : recipe.fallbacks) {
        paths.push_back(&fallback.location);
    }
    for (auto* list : {&recipe.computing.averaged, &recipe.computing.adapters}) {
        for (std::string& path : *list) {
            paths.push_back(&path);
        }
    }
    for (std::string* path : paths) {
        *path = absolute_text(*path);
    }
    return recipe;
}

std::string job_command(const Recipe& recipe, const std::string& source, const std::string& destination,
                        const JobSwitches& switches)
{
    return command_line(with_absolute_paths(recipe), absolute_text(source), absolute_text(destination)) +
           (switches.overwrite ? " --overwrite" : "") + (switches.verify ? " --verify" : "") +
           (switches.rank_memory_bytes ? fmt::format(" --rank-memory {}", *switches.rank_memory_bytes) : "");
}

std::string job_python(const Recipe& recipe, const std::string& source, const std::string& destination,
                       const JobSwitches& switches)
{
    return python_job(
        with_absolute_paths(recipe), absolute_text(source), absolute_text(destination),
        fmt::format("{}{}{}", switches.overwrite ? ", overwrite=True" : "", switches.verify ? ", verify=True" : "",
                    switches.rank_memory_bytes ? fmt::format(", rank_memory={}", *switches.rank_memory_bytes) : ""));
}

std::string choices_python(const Recipe& recipe, const std::string& source, const std::string& destination,
                           const JobSwitches& switches)
{
    return says_how_to_write(recipe) ? job_python(recipe, source, destination, switches)
                                     : python_call(with_absolute_paths(recipe), absolute_text(source), {});
}

} // namespace shardscope
