#include "core/formats/discover/run_names.hpp"

#include "core/formats/discover/folder_search.hpp"
#include "core/model/damage.hpp"
#include "core/model/text.hpp"
#include "core/steps/tracker.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <limits>

namespace shardscope {
namespace {

/// What does not open counts as the newest, so that it is passed over aloud. Nothing if it is not Lightning's.
std::optional<std::int64_t> global_step_in(const Location& path)
{
    constexpr std::int64_t newest = std::numeric_limits<std::int64_t>::max();
    try {
        const SourcePtr source = find_checkpoint(Probe::of(is_file(path / "meta.pt") ? path / "meta.pt" : path));
        if (!source) {
            return newest;
        }
        const std::vector<Leaf>& leaves = source->checkpoint().leaves;
        const auto leaf = std::ranges::find(leaves, "global_step", &Leaf::path);
        const auto* number = leaf != leaves.end() ? std::get_if<std::int64_t>(&leaf->value) : nullptr;
        return number != nullptr ? std::optional(*number) : std::nullopt;
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return newest;
    }
}

/// Ordered by step, then by the number of the copy, and then with `last` last. Empty unless Lightning saved copies.
Series lightning_steps(const Probe& run)
{
    static const RE2 form(R"((last|.*?(?:step=(\d+).*?)?)(?:-v(\d+))?\.ckpt)", RE2::Latin1);
    static const RE2 copy(R"((last|.*-v\d+)\.ckpt)", RE2::Latin1);
    if (std::ranges::none_of(run.names, [](const std::string& name) { return RE2::FullMatch(name, copy); })) {
        return {};
    }
    Series steps;
    for (const std::string& name : run.names) {
        std::string stem;
        std::string step;
        std::string version;
        if (name.starts_with('.') || !RE2::FullMatch(name, form, &stem, &step, &version)) {
            continue;
        }
        const auto number = step.empty() ? global_step_in(run.path / name) : parse_integer(step);
        if (!number) {
            return {};
        }
        steps.push_back(
            {.name = name, .numbers = {*number, parse_integer(version).value_or(0), stem == "last" ? 1 : 0}});
    }
    std::ranges::stable_sort(steps, {}, &NumberedName::numbers);
    return steps.size() > 1 ? steps : Series();
}

} // namespace

SortedNames names_in_run(const Probe& run)
{
    Series lightning = lightning_steps(run);
    std::vector<std::string> names = run.names;
    std::erase_if(
        names, [&](const std::string& name) { return std::ranges::count(lightning, name, &NumberedName::name) > 0; });
    SortedNames sorted = sort_names(run.path, names);
    if (!lightning.empty()) {
        sorted.steps.push_back(std::move(lightning));
    }
    if (const auto tracked = tracked_step(run.path, run.names); tracked && std::erase(sorted.others, *tracked) > 0) {
        Series& series = sorted.steps.empty() ? sorted.steps.emplace_back() : sorted.steps.front();
        series.insert(series.begin(), {.name = *tracked, .numbers = {0}});
    }
    return sorted;
}

} // namespace shardscope
