#pragma once

#include "core/formats/open.hpp"
#include "core/formats/source.hpp"
#include "core/plan/plan.hpp"
#include "core/plan/recipe.hpp"
#include "core/run/compute/stages.hpp"
#include "core/run/last_result.hpp"

#include <tuple>

namespace shardscope {

/// How the first source of a plan for `recipe` is opened.
OpenOptions open_options_of(const Recipe& recipe);

/// A plan file does not list the files of a step. Gives `plan` with those of its source, if it lacks them.
std::optional<Plan> with_step_contents(const Plan& plan, std::span<const Checkpoint* const> sources);

/// Gives the sources to plan with, and keeps them from one recipe to the next, since opening a checkpoint and
/// rerouting its id tables are slow. Safe from any thread.
class PlanSources {
public:
    /// `first`, the recipe's fallbacks and its wanted tree, as Plan::sources lists them. A `like` that is given stands
    /// for the recipe's, which is then not opened.
    std::vector<SourcePtr> gather(SourcePtr first, const Recipe& recipe, const SourcePtr& like = nullptr);

    /// `sources` with the arithmetic done on the first, their id tables rerouted, and their 4-bit floats repacked, as
    /// the recipe needs.
    std::vector<SourcePtr> reroute(std::vector<SourcePtr> sources, const Recipe& recipe);

private:
    LastResult<std::vector<std::string>, std::vector<SourcePtr>> fallbacks_;
    LastResult<std::string, SourcePtr> like_;
    LastResult<std::pair<SourcePtr, Computing>, std::shared_ptr<const compute::EarlyStages>> computing_;
    LastResult<std::tuple<std::vector<SourcePtr>, Recipe, int>, std::vector<SourcePtr>> rerouted_;
};

} // namespace shardscope
