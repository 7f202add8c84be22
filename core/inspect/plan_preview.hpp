#pragma once

#include "core/inspect/outline.hpp"
#include "core/plan/plan.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

/// A plan with the printable texts that a view shows around it.
struct PlanPreview {
    Plan plan;
    std::string summary;
    /// "Keeps the saved layout: dp 2 × tp 2", or both meshes.
    std::string meshes;
    /// The first few, and a count of the rest.
    std::vector<std::string> problems;
    std::vector<std::string> warnings;
    /// Positions in Plan::entries, conflicts first and then in the order of the outline.
    std::vector<std::size_t> order;
};

/// Throws as make_plan does.
PlanPreview preview_plan(const Outline& outline, const Recipe& recipe);

struct PlanRowText {
    std::string path;
    std::string verdict;
    /// "replicated → ranks", or the one layout if it stays.
    std::string layout;
    std::string bytes_read;
    std::string reason;
};

PlanRowText plan_row_text(const Checkpoint& source, const Plan& plan, const PlanEntry& entry);

/// A recipe's mesh, rules and cut, as a person types them.
struct ReshardFields {
    std::string mesh;
    /// One `PATTERN=AXES` on each line.
    std::string rules;
    std::string cut;
};

ReshardFields reshard_fields(const Recipe& recipe);

/// `recipe` with its mesh, rules and cut replaced. Throws Usage.
Recipe with_reshard_fields(Recipe recipe, const ReshardFields& fields);

/// `recipe` without its mesh and what goes with it.
Recipe with_saved_layout(Recipe recipe);

} // namespace shardscope
