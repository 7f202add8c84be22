#include "gui/desktop/plan_maker.hpp"

#include "core/formats/open.hpp"
#include "core/formats/ranks/join.hpp"
#include "core/inspect/selection.hpp"
#include "core/model/fail.hpp"
#include "core/plan/planner.hpp"
#include "core/run/plan_file.hpp"

#include <algorithm>

namespace shardscope::desktop {
namespace {

Selection selection_of(const Outline& outline, const std::vector<Mark>& marks)
{
    try {
        return Selection::from_marks(outline, marks);
    } catch (const Error&) {
        // The plan's check says what is wrong, such as that its source has changed.
        return Selection(outline);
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
    const auto opened = std::make_shared<OpenCheckpoint>(
        plan.recipe.merge.empty() ? file.sources.front() : open_checkpoint(plan.sources.front().location),
        plan.recipe.merge);
    const Selection selection = selection_of(opened->outline, plan.recipe.marks);
    file.skipped = selection.skipped();
    file.recipe = plan.recipe;
    file.recipe.marks = selection.marks();
    opened->plan_file = std::make_shared<const PlanFile>(std::move(file));
    return opened;
}

PlanPreviewPtr PlanMaker::preview(const Recipe& recipe) const
{
    if (file && file->recipe == recipe) {
        PlanPreview preview = preview_plan(opened->outline, file->saved.plan, file->sources, limits);
        preview.file = file->name;
        return std::make_shared<const PlanPreview>(std::move(preview));
    }
    // Fused rules change where the ranks' pieces go in a joined tensor, but not the tree.
    const SourcePtr source = opened->merge.empty() || recipe.fused_rules.empty()
                                 ? opened->source
                                 : ranks::join(opened->apart, opened->merge, recipe.fused_rules);
    return std::make_shared<const PlanPreview>(
        preview_plan(opened->outline, make_plan(source->checkpoint(), recipe), {source}, limits));
}

} // namespace shardscope::desktop
