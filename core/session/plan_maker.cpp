#include "core/session/plan_maker.hpp"

#include "core/families/summary.hpp"
#include "core/formats/discover/folder_search.hpp"
#include "core/formats/joining/join.hpp"
#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/run/plan_file.hpp"
#include "core/storage/stores.hpp"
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

/// To be joined, one rank's file stands for those of all the ranks.
SourcePtr with_sibling_ranks(SourcePtr source)
{
    const auto whole = whole_of(source->checkpoint().location);
    return whole && whole->is_per_rank ? open_rank_siblings(whole->part) : std::move(source);
}

/// A checkpoint opens even if what its real values need, such as its config, cannot be read.
RealValues real_values_if_any(const SourcePtr& source)
{
    try {
        return real_values_of(source);
    } catch (const Error& error) {
        RealValues stored{.saved = source, .source = source};
        for (const std::size_t weight : dequantisable_weights(source->checkpoint())) {
            stored.conflicts.emplace(weight, error.message());
        }
        return stored;
    }
}

} // namespace

OpenCheckpoint::OpenCheckpoint(SourcePtr opened, std::vector<MergeRule> rules)
    : apart(rules.empty() ? std::move(opened) : with_sibling_ranks(std::move(opened))), merge(std::move(rules)),
      can_join(apart->checkpoint().mesh.ranks() > 1 &&
               std::ranges::any_of(apart->checkpoint().leaves, [](const Leaf& leaf) { return leaf.rank.has_value(); })),
      around(whereabouts_of(apart->checkpoint().location)), source(merge.empty() ? apart : ranks::join(apart, merge)),
      real(real_values_if_any(source)), outline(source->checkpoint()), rows(outline),
      folded(rows, Survey(outline), Selection(outline)),
      model(families::summarize_model(source->checkpoint()).value_or(families::ModelSummary()).line)
{
}

bool OpenCheckpoint::is_whole_step() const
{
    return source->checkpoint().format == step_format;
}

std::string OpenCheckpoint::suggested_name(const char* ending) const
{
    const std::string& name = around.title;
    const std::string suffix = "." + outline.checkpoint().format;
    return name.substr(0, name.size() - (name.ends_with(suffix) ? suffix.size() : 0)) + '-' + ending;
}

OpenCheckpointPtr open_checkpoint_or_plan(const Location& path)
{
    forget_listings();
    if (!is_plan_file(path.text())) {
        return std::make_shared<const OpenCheckpoint>(open_checkpoint(path.text(), {.step = true}));
    }
    PlanFile file{.name = path.name(), .saved = load_plan(path.text())};
    const Plan& plan = file.saved.plan;
    if (plan.sources.empty()) {
        fail(ErrorKind::Corrupt, "{} names no source; plan again", path);
    }
    file.sources = with_context(say("the source of {}", path), [&] { return open_sources(plan); });
    const auto opened = std::make_shared<OpenCheckpoint>(
        plan.recipe.merge.empty() && !file.sources.front()->checkpoint().rerouted && !plan.computed
            ? file.sources.front()
            : open_checkpoint(plan.sources.front().location, {.step = open_options_of(plan.recipe).step}),
        plan.recipe.merge);
    file.choices = choices_of_plan(opened->outline, plan);
    file.recipe = with_marks_first(file.choices.settings, Selection(opened->outline, file.choices.skipped).marks());
    opened->plan_file = std::make_shared<const PlanFile>(std::move(file));
    return opened;
}

SourcePtr PlanMaker::source_for(const Recipe& recipe) const
{
    // Fused rules change where the ranks' pieces go in a joined tensor, but not the tree.
    return opened->merge.empty() || recipe.fused_rules.empty()
               ? opened->source
               : memory->joined.get(recipe.fused_rules,
                                    [&] { return ranks::join(opened->apart, opened->merge, recipe.fused_rules); });
}

PlanPreviewPtr PlanMaker::preview(const Recipe& recipe, const CheckLimits& limits) const
{
    const bool is_saved = file && file->recipe == recipe;
    PlanPreviewPtr unlimited = memory->preview.get({recipe, is_saved}, [&] {
        PlanPreview made =
            preview_plan(opened->outline,
                         is_saved ? prepare_saved_plan(file->saved.plan, file->sources)
                                  : prepare_plan(source_for(recipe), recipe, {.sources = &memory->sources}),
                         face);
        made.file = is_saved ? file->name : "";
        return std::make_shared<const PlanPreview>(std::move(made));
    });
    if (survey && !survey->found_damage().empty()) {
        unlimited = memory->with_damage.get({unlimited, survey}, [&] {
            auto stopped = with_found_damage(*unlimited, *survey);
            return stopped ? std::make_shared<const PlanPreview>(*std::move(stopped)) : unlimited;
        });
    }
    if (!limits.rank_memory_bytes && !limits.free_disk_bytes) {
        return unlimited;
    }
    auto limited = std::make_shared<PlanPreview>(*unlimited);
    limited->set_limits(limits);
    return limited;
}

} // namespace shardscope
