#pragma once

#include "core/formats/discover/whereabouts.hpp"
#include "core/plan/plan_json.hpp"
#include "core/run/plan_sources.hpp"
#include "core/run/real_values.hpp"
#include "core/session/choices.hpp"
#include "core/view/plan/plan_preview.hpp"
#include "core/view/tree/folded_rows.hpp"

namespace shardscope {

/// A plan as it was read, which may be unsound, and the choices in a view that stand for it.
struct PlanFile {
    std::string name;
    SavedPlan saved;
    std::vector<SourcePtr> sources;
    Choices choices;
    /// The plan's recipe, with its marks as the tree spells them and its sources where the plan found them.
    Recipe recipe;
};

/// A source and its outline. It never changes, so any thread may hold it.
struct OpenCheckpoint {
    /// Joins the per-rank state of `opened` by `rules`, as open_checkpoint would, and looks at the folders around it.
    explicit OpenCheckpoint(SourcePtr opened, std::vector<MergeRule> rules = {});

    /// Whether its paths start with the keys of a step's members, so that its recipes need Recipe::step.
    [[nodiscard]] bool is_whole_step() const;

    /// For the result of a job: "step-900-restored".
    [[nodiscard]] std::string suggested_name(bool reshards) const
    {
        return suggested_name(reshards ? "resharded" : "restored");
    }
    [[nodiscard]] std::string suggested_name(const char* ending) const;

    /// As it was before `merge` joined anything.
    SourcePtr apart;
    std::vector<MergeRule> merge;
    bool can_join;
    Whereabouts around;
    SourcePtr source;
    /// Of `source`, for looking at it.
    RealValues real;
    Outline outline;
    OutlineRows rows;
    /// As a view shows them at first.
    FoldedRows folded;
    /// One line on the model that it holds, or nothing.
    std::string model;
    /// Set if it was opened through a plan.
    std::shared_ptr<const PlanFile> plan_file;
};

using OpenCheckpointPtr = std::shared_ptr<const OpenCheckpoint>;
using PlanPreviewPtr = std::shared_ptr<const PlanPreview>;

/// Opens a checkpoint, a whole step, or the source of a plan file.
OpenCheckpointPtr open_checkpoint_or_plan(const Location& path);

/// All that is needed to plan and check a recipe, as a value that any thread may hold.
struct PlanMaker {
    /// What the copies of a maker share from one plan to the next.
    struct Memory {
        LastResult<std::vector<FusedRule>, SourcePtr> joined;
        PlanSources sources;
        LastResult<std::pair<Recipe, bool>, PlanPreviewPtr> preview;
        LastResult<std::pair<PlanPreviewPtr, std::shared_ptr<const Survey>>, PlanPreviewPtr> with_damage;
    };

    OpenCheckpointPtr opened;
    Face face = Face::Window;
    /// If set, its plan is checked in place of a new one, as long as the recipe is its own.
    std::shared_ptr<const PlanFile> file;
    std::shared_ptr<Memory> memory = std::make_shared<Memory>();
    /// If set, the damage that it has found stops each plan that reads it.
    std::shared_ptr<const Survey> survey;

    /// The first source of a plan for `recipe`.
    [[nodiscard]] SourcePtr source_for(const Recipe& recipe) const;

    /// Plans only if `recipe` is not that of the last call. Throws as prepare_plan does.
    [[nodiscard]] PlanPreviewPtr preview(const Recipe& recipe, const CheckLimits& limits = {}) const;
};

} // namespace shardscope
