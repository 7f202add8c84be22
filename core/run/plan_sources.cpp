#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/plan/resolve/output_formats.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/reroute/rerouted_source.hpp"

namespace shardscope {

std::vector<SourcePtr> open_sources(const Plan& plan)
{
    std::vector<SourcePtr> sources;
    sources.reserve(plan.sources.size());
    for (const PlanSource& source : plan.sources) {
        sources.push_back(open_checkpoint(source.location, sources.empty()
                                                               ? OpenOptions{plan.recipe.merge, plan.recipe.fused_rules}
                                                               : OpenOptions{}));
    }
    return rerouted_for(std::move(sources), plan.recipe);
}

std::vector<SourcePtr> with_further_sources(SourcePtr first, const Recipe& recipe)
{
    std::vector<SourcePtr> sources{std::move(first)};
    for (const Fallback& fallback : recipe.fallbacks) {
        sources.push_back(with_context("--fallback", [&] { return open_checkpoint(fallback.location); }));
    }
    if (!recipe.like.empty()) {
        sources.push_back(with_context("--like", [&] { return open_checkpoint(recipe.like); }));
    }
    return rerouted_for(std::move(sources), recipe);
}

std::vector<SourcePtr> rerouted_for(std::vector<SourcePtr> sources, const Recipe& recipe)
{
    if (!sources.empty() && !recipe.id_hash_sizes.empty()) {
        const int ranks =
            output_mesh((recipe.like.empty() ? sources.front() : sources.back())->checkpoint(), recipe).ranks();
        for (SourcePtr& source : std::span(sources).first(sources.size() - (recipe.like.empty() ? 0 : 1))) {
            source = with_id_tables_rerouted(source, recipe, ranks);
        }
    }
    return sources;
}

std::vector<const Checkpoint*> checkpoints_of(const std::vector<SourcePtr>& sources)
{
    std::vector<const Checkpoint*> checkpoints;
    checkpoints.reserve(sources.size());
    for (const SourcePtr& source : sources) {
        checkpoints.push_back(&source->checkpoint());
    }
    return checkpoints;
}

} // namespace shardscope
