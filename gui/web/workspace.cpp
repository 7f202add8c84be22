#include "gui/web/workspace.hpp"

#include "core/families/expansion.hpp"
#include "core/families/package.hpp"
#include "core/formats/open.hpp"
#include "core/model/address.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/address_text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"
#include "core/view/source_text.hpp"
#include "gui/web/server/http.hpp"

#include <algorithm>

namespace shardscope::web {
namespace {

namespace fs = std::filesystem;

/// By the text alone. No ".." leads out of an address's bucket or server.
fs::path normal(const std::string& path)
{
    if (!is_address(path)) {
        return (fs::current_path() / path / "").lexically_normal();
    }
    const std::string bare = without_secrets(path) + '/';
    const std::size_t key_start = bare.find('/', scheme_of(bare).size() + 3);
    return bare.substr(0, key_start) + fs::path(bare.substr(key_start)).lexically_normal().native();
}

/// The run that `given` names, if `around` tells of one of its steps. A branch of the Hub names that of its commit.
std::optional<Location> named_run(const std::string& given, const Whereabouts& around)
{
    if (around.steps.empty()) {
        return std::nullopt;
    }
    const Location run = around.steps[around.step].path.parent();
    return normal(run.text()) == normal(is_address(given) ? resolved_path(given).text() : given) ? std::optional(run)
                                                                                                 : std::nullopt;
}

fs::path output_folder(const std::string& given)
{
    if (is_address(given)) {
        // A bucket has no folders to create first.
        const Location folder = Location(given).normal();
        with_context("--output-dir", [&] { folder.store().check_publishing(folder / "result", true); });
        return folder.text();
    }
    std::error_code ignored;
    if (!fs::is_directory(given, ignored)) {
        fail(ErrorKind::Usage, "--output-dir: {} is not a folder; create it first", given);
    }
    return resolved_path(given).key();
}

} // namespace

Workspace::Workspace(const cli::ServeOptions& options) : work_(options.work)
{
    std::vector<TitledLocation> titled;
    for (const auto& [given, opened] : options.checkpoints) {
        const std::string& location = opened->outline.checkpoint().location;
        locations_.emplace(normal(given), location);
        locations_.emplace(normal(location), location);
        sessions_.add_named(opened);
        titled.push_back({opened->around.title, normal(location).parent_path().string()});
        if (const auto run = named_run(given, opened->around)) {
            served_runs_.insert(normal(run->text()));
            titled.back() = {familiar_name(*run), normal(given).parent_path().string()};
            for (const RunStep& each : opened->around.steps) {
                locations_.emplace(normal(each.path.text()), each.path.text());
                locations_.emplace(normal(text_within(given, each.path.name())), each.path.text());
            }
        }
    }
    labels_ = distinct_titles(titled);
    if (options.output_dir) {
        output_dir_ = output_folder(*options.output_dir);
        for (const auto& [spelling, location] : locations_) {
            with_context("--output-dir", [&] { require_apart_from_source(*output_dir_ / ".new", location); });
        }
    }
}

std::string Workspace::title_of(std::size_t number)
{
    const auto session = sessions_.at(number);
    const auto steps = steps_of(session->opened());
    const std::string& label = label_of(sessions_.origin(number));
    return steps.empty() ? label : label + "/" + printable(steps[session->opened().around.step].name);
}

std::span<const RunStep> Workspace::steps_of(const OpenCheckpoint& opened) const
{
    const std::vector<RunStep>& steps = opened.around.steps;
    if (steps.empty() || !served_runs_.contains(normal(steps.front().path.parent().text()))) {
        return {};
    }
    return steps;
}

std::size_t Workspace::step(std::size_t from, std::size_t position)
{
    const auto session = sessions_.at(from);
    const OpenCheckpoint& opened = session->opened();
    if (position == opened.around.step) {
        return from;
    }
    const std::string path = steps_of(opened)[position].path.text();
    const std::size_t origin = sessions_.origin(from);
    const auto named = sessions_.at(origin);
    if (const Whereabouts& around = named->opened().around; around.steps[around.step].path.text() == path) {
        return join(origin, opened.merge);
    }
    return sessions_.derive(from, path, opened.merge, [path, rules = opened.merge] {
        return std::make_shared<const OpenCheckpoint>(open_checkpoint(path, {.step = true}), rules);
    });
}

std::size_t Workspace::join(std::size_t from, const std::vector<MergeRule>& rules)
{
    const auto session = sessions_.at(from);
    const OpenCheckpoint& opened = session->opened();
    if (rules == opened.merge) {
        return from;
    }
    // Joining one rank's file would read those of the others.
    if (opened.merge.empty() && opened.around.whole && opened.around.whole->is_per_rank) {
        throw Refusal(403,
                      "the other ranks are not served; name their folder on the command line of 'shardscope serve'");
    }
    return sessions_.derive(from, sessions_.location(from), rules, [apart = opened.apart, rules] {
        return std::make_shared<const OpenCheckpoint>(apart, rules);
    });
}

std::vector<TaskList::Row> Workspace::listed_tasks()
{
    std::vector<TaskList::Row> rows = tasks_.rows();
    const std::scoped_lock lock(dismissed_mutex_);
    std::erase_if(rows, [&](const TaskList::Row& row) { return dismissed_.contains(row.number); });
    return rows;
}

void Workspace::dismiss(std::int64_t task)
{
    for (const TaskList::Row& row : tasks_.rows()) {
        if (row.number == task && row.status.state != Task::State::Running) {
            const std::scoped_lock lock(dismissed_mutex_);
            dismissed_.insert(task);
        }
    }
}

const std::string& Workspace::served(const std::string& spelling) const
{
    const auto found = locations_.find(normal(spelling));
    if (found == locations_.end()) {
        throw Refusal(403, fmt::format("'{}' is not served; name it too on the command line of 'shardscope serve'",
                                       printable(without_secrets(spelling))));
    }
    return found->second;
}

std::size_t Workspace::open(const std::string& spelling)
{
    const std::string& location = served(spelling);
    for (std::size_t named = 0; named < sessions_.named(); ++named) {
        if (sessions_.location(named) == location) {
            return named;
        }
    }
    for (std::size_t named = 0; named < sessions_.named(); ++named) {
        const auto session = sessions_.at(named);
        const auto steps = steps_of(session->opened());
        if (const auto found = std::ranges::find(steps, location, [](const RunStep& each) { return each.path.text(); });
            found != steps.end()) {
            return step(named, found - steps.begin());
        }
    }
    fail(ErrorKind::NotFound, "{} is no longer served", file_name(location));
}

Recipe Workspace::confined(Recipe recipe, const OpenCheckpoint& opened) const
{
    if (recipe.computing.last_steps && steps_of(opened).empty()) {
        throw Refusal(
            403, "the steps before this one are not served; name their run on the command line of 'shardscope serve'");
    }
    const auto confine = [&](std::string& location) { location = served(location); };
    if (!recipe.like.empty()) {
        confine(recipe.like);
    }
    for (Fallback& fallback : recipe.fallbacks) {
        confine(fallback.location);
    }
    std::ranges::for_each(recipe.computing.averaged, confine);
    std::ranges::for_each(recipe.computing.adapters, confine);
    if (!recipe.config.empty()) {
        confine(recipe.config);
    }
    for (const std::string& layout : {recipe.to_layout, recipe.from_layout}) {
        if (!layout.empty() && std::ranges::count(families::layout_names(), layout) == 0) {
            throw Refusal(403, fmt::format("'{}' is not a built-in layout, and this server reads no layout's file",
                                           printable(without_secrets(layout))));
        }
    }
    if (std::string folder = recipe.package.empty() ? "" : families::Package::parse(recipe.package).tokenizer;
        !folder.empty()) {
        confine(folder);
    }
    return recipe;
}

fs::path Workspace::destination(const std::string& name) const
{
    if (!output_dir_) {
        throw Refusal(403, "this server writes nothing; give a folder to the “output-dir” option of 'shardscope "
                           "serve', or copy the command");
    }
    constexpr std::size_t max_name_bytes = 200;
    const fs::path path = *output_dir_ / name;
    std::error_code ignored;
    if (name.empty() || name.size() > max_name_bytes || name.starts_with('.') || name.find('/') != std::string::npos ||
        printable(name) != name || fs::is_symlink(path, ignored)) {
        throw Refusal(403, fmt::format("jobs write only directly into {}; give a short name with no '/' and no "
                                       "leading '.' that is not a link",
                                       output_dir_->string()));
    }
    for (const auto& [spelling, location] : locations_) {
        require_apart_from_source(path, location);
    }
    return path;
}

} // namespace shardscope::web
