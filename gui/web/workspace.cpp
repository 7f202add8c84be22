#include "gui/web/workspace.hpp"

#include "core/families/expansion.hpp"
#include "core/families/package.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/staging.hpp"
#include "gui/web/server/http.hpp"

namespace shardscope::web {
namespace {

namespace fs = std::filesystem;

fs::path normal(const std::string& path)
{
    return (fs::current_path() / path / "").lexically_normal();
}

} // namespace

std::int64_t ServedSession::remember(std::shared_ptr<const ValueGrid> grid)
{
    constexpr std::size_t most_kept = 3;
    const std::scoped_lock lock(grids_mutex_);
    const std::int64_t number = grids_.empty() ? 0 : grids_.rbegin()->first + 1;
    grids_.emplace(number, std::move(grid));
    if (grids_.size() > most_kept) {
        grids_.erase(grids_.begin());
    }
    return number;
}

std::shared_ptr<const ValueGrid> ServedSession::grid(std::int64_t number) const
{
    const std::scoped_lock lock(grids_mutex_);
    const auto found = grids_.find(number);
    return found != grids_.end() ? found->second : nullptr;
}

Workspace::Workspace(const cli::ServeOptions& options) : work_(options.work)
{
    for (const auto& [given, opened] : options.checkpoints) {
        const std::string& location = opened->outline.checkpoint().location;
        locations_.emplace(normal(given), location);
        locations_.emplace(normal(location), location);
        sessions_.emplace_back(opened);
        if (const Whereabouts& around = opened->around;
            !around.steps.empty() && normal(around.steps[around.step].path.parent().text()) == normal(given)) {
            served_runs_.insert(opened.get());
        }
    }
    if (options.output_dir) {
        std::error_code ignored;
        if (!fs::is_directory(*options.output_dir, ignored)) {
            fail(ErrorKind::Usage, "--output-dir: {} is not a folder; create it first", *options.output_dir);
        }
        output_dir_ = resolved_path(*options.output_dir).key();
        for (const auto& [spelling, location] : locations_) {
            with_context("--output-dir", [&] { require_apart_from_source(*output_dir_ / ".new", location); });
        }
    }
}

Recipe Workspace::confined(Recipe recipe, const OpenCheckpoint& opened) const
{
    if (recipe.computing.last_steps && !served_runs_.contains(&opened)) {
        throw Refusal(
            403, "the steps before this one are not served; name their run on the command line of 'shardscope serve'");
    }
    const auto confine = [&](std::string& location) {
        const auto served = locations_.find(normal(location));
        if (served == locations_.end()) {
            throw Refusal(403, fmt::format("'{}' is not served; name it too on the command line of 'shardscope serve'",
                                           printable(location)));
        }
        location = served->second;
    };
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
                                           printable(layout)));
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
        throw Refusal(403, "this server writes nothing; start it with --output-dir DIR, or copy the command");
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
