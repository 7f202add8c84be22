#include "core/session/plan_maker.hpp"

#include "core/formats/joining/join.hpp"
#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/plan/planner.hpp"
#include "core/run/plan_file.hpp"
#include "core/view/tree/selection.hpp"

#include <algorithm>

namespace shardscope {
namespace {

/// The plan's recipe may name its further sources from another folder; its list of sources does not.
Recipe located_recipe(const Plan& plan)
{
    Recipe recipe = plan.recipe;
    if (plan.sources.size() == 1 + recipe.fallbacks.size() + (recipe.like.empty() ? 0 : 1)) {
        for (std::size_t i = 0; i < recipe.fallbacks.size(); ++i) {
            recipe.fallbacks[i].location = plan.sources[i + 1].location;
        }
        recipe.like = recipe.like.empty() ? "" : plan.sources.back().location;
    }
    return recipe;
}

Choices choices_of_plan(const Outline& outline, const Plan& plan)
{
    Recipe recipe = located_recipe(plan);
    try {
        return choices_of(outline, recipe);
    } catch (const Error&) {
        // The plan's check says what is wrong, such as that its source has changed.
        recipe.marks.clear();
        return {{}, recipe};
    }
}

} // namespace

OpenCheckpoint::OpenCheckpoint(SourcePtr opened, std::vector<MergeRule> rules)
    : apart(std::move(opened)), merge(std::move(rules)),
      can_join(std::ranges::any_of(apart->checkpoint().leaves, [](const Leaf& leaf) { return leaf.rank.has_value(); })),
      around(whereabouts_of(apart->checkpoint().location)), source(merge.empty() ? apart : ranks::join(apart, merge)),
      outline(source->checkpoint()), rows(outline)
{
}

std::string OpenCheckpoint::suggested_name(bool reshards) const
{
    const std::string& name = around.title;
    const std::string suffix = "." + outline.checkpoint().format;
    return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0)) +
           (reshards ? "-resharded" : "-restored");
}

OpenCheckpointPtr open_checkpoint_or_plan(const std::filesystem::path& path)
{
    if (!is_plan_file(path)) {
        return std::make_shared<const OpenCheckpoint>(open_checkpoint(path));
    }
    PlanFile file{.name = path.filename(), .saved = load_plan(path)};
    const Plan& plan = file.saved.plan;
    if (plan.sources.empty()) {
        fail(ErrorKind::Corrupt, "{} names no source; plan again", path.string());
    }
    file.sources = with_context("the source of " + path.string(), [&] { return open_sources(plan); });
    const auto opened = std::make_shared<OpenCheckpoint>(plan.recipe.merge.empty() && plan.recipe.id_hash_sizes.empty()
                                                             ? file.sources.front()
                                                             : open_checkpoint(plan.sources.front().location),
                                                         plan.recipe.merge);
    file.choices = choices_of_plan(opened->outline, plan);
    file.recipe = with_marks_first(file.choices.settings, Selection(opened->outline, file.choices.skipped).marks());
    opened->plan_file = std::make_shared<const PlanFile>(std::move(file));
    return opened;
}

std::vector<SourcePtr> FurtherSources::after(SourcePtr first, const Recipe& recipe)
{
    std::vector<std::string> locations{recipe.like};
    std::ranges::transform(recipe.fallbacks, std::back_inserter(locations), &Fallback::location);
    std::unique_lock lock(mutex_);
    std::vector<SourcePtr> sources = sources_;
    if (locations != locations_) {
        // A file that hangs must not hold up the plans that do without it.
        lock.unlock();
        sources = with_further_sources(nullptr, {.fallbacks = recipe.fallbacks, .like = recipe.like});
        lock.lock();
        locations_ = std::move(locations);
        sources_ = sources;
    }
    sources.front() = std::move(first);
    return sources;
}

SourcePtr PlanMaker::source_for(const Recipe& recipe) const
{
    // Fused rules change where the ranks' pieces go in a joined tensor, but not the tree.
    return opened->merge.empty() || recipe.fused_rules.empty()
               ? opened->source
               : ranks::join(opened->apart, opened->merge, recipe.fused_rules);
}

PlanPreviewPtr PlanMaker::preview(const Recipe& recipe) const
{
    if (file && file->recipe == recipe) {
        PlanPreview preview = preview_plan(opened->outline, file->saved.plan, file->sources, limits);
        preview.file = file->name;
        return std::make_shared<const PlanPreview>(std::move(preview));
    }
    const std::vector<SourcePtr> sources = rerouted_for(further->after(source_for(recipe), recipe), recipe);
    return std::make_shared<const PlanPreview>(
        preview_plan(opened->outline, make_plan(checkpoints_of(sources), recipe), sources, limits));
}

} // namespace shardscope
