#include "core/run/plan_sources.hpp"

#include "core/families/expansion.hpp"
#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/resolve/output_formats.hpp"
#include "core/plan/resolve/resolve.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/reroute/repacked_source.hpp"
#include "core/run/reroute/rerouted_source.hpp"
#include "core/state/id_table_leaves.hpp"

#include <algorithm>

namespace shardscope {
namespace {

SourcePtr open_for_option(const char* option, const std::string& location)
{
    return with_context(option_name(option), [&] { return open_checkpoint(location); });
}

} // namespace

OpenOptions open_options_of(const Recipe& recipe)
{
    return {recipe.merge, recipe.fused_rules, recipe.step || recipe.format == same_format};
}

std::optional<Plan> with_step_contents(const Plan& plan, std::span<const Checkpoint* const> sources)
{
    if (plan.target.format != same_format || plan.target.step) {
        return std::nullopt;
    }
    Plan whole = plan;
    whole.target.step = resolve(sources, plan.recipe).frame.step;
    return whole;
}

std::vector<SourcePtr> PlanSources::gather(SourcePtr first, const Recipe& recipe, const SourcePtr& like)
{
    std::vector<std::string> locations(recipe.fallbacks.size());
    std::ranges::transform(recipe.fallbacks, locations.begin(), &Fallback::location);
    std::vector<SourcePtr> sources = fallbacks_.get(locations, [&] {
        std::vector<SourcePtr> opened(locations.size());
        std::ranges::transform(locations, opened.begin(),
                               [](const std::string& location) { return open_for_option("fallback", location); });
        return opened;
    });
    sources.insert(sources.begin(), std::move(first));
    const auto open_like = [&] { return recipe.like.empty() ? nullptr : open_for_option("like", recipe.like); };
    if (SourcePtr wanted = like ? like : like_.get(recipe.like, open_like)) {
        sources.push_back(std::move(wanted));
    }
    return reroute(std::move(sources), recipe);
}

std::vector<SourcePtr> PlanSources::reroute(std::vector<SourcePtr> sources, const Recipe& recipe)
{
    if (!sources.empty()) {
        const auto& computed = sources.front()->checkpoint().computed;
        SourcePtr first = computed ? computed->opened : sources.front();
        if (computes(recipe)) {
            const auto early = computing_.get({first, recipe.computing}, [&] {
                return compute::start_computing(first, recipe.computing, open_options_of(recipe));
            });
            first = compute::finish_computing(*early, recipe, std::span(sources).subspan(1));
        }
        sources.front() = std::move(first);
    }
    const auto has_id_table = [](const SourcePtr& source) { return !find_id_tables(source->checkpoint()).empty(); };
    if (sources.empty() || (recipe.id_hash_sizes.empty() && std::ranges::none_of(sources, has_id_table))) {
        return with_float4_repacked(std::move(sources), recipe);
    }
    const bool has_like = !recipe.like.empty();
    const int ranks = output_mesh((has_like ? sources.back() : sources.front())->checkpoint(), recipe).ranks();
    // The rerouter sees only the rules that are part of the key, so no other can make a remembered result stale.
    const Recipe rules{.id_hash_sizes = recipe.id_hash_sizes, .on_overflow = recipe.on_overflow};
    auto rerouted = rerouted_.get({sources, rules, ranks}, [&] {
        for (SourcePtr& source : std::span(sources).first(sources.size() - (has_like ? 1 : 0))) {
            source = with_id_tables_rerouted(source, rules, ranks);
        }
        return sources;
    });
    return with_float4_repacked(std::move(rerouted), recipe);
}

std::vector<SourcePtr> open_sources(const Plan& plan)
{
    std::vector<SourcePtr> sources;
    sources.reserve(plan.sources.size());
    for (const PlanSource& source : plan.sources) {
        sources.push_back(
            open_checkpoint(source.location, sources.empty() ? open_options_of(plan.recipe) : OpenOptions{}));
    }
    return rerouted_for(std::move(sources), plan.recipe);
}

std::vector<SourcePtr> with_further_sources(SourcePtr first, const Recipe& recipe)
{
    return PlanSources().gather(std::move(first), recipe);
}

Recipe with_model_rules(Recipe recipe, const std::vector<SourcePtr>& sources)
{
    families::Expansion expansion = families::expand(std::move(recipe), checkpoints_of(sources));
    require_no_problems(expansion.problems);
    return std::move(expansion.recipe);
}

std::vector<SourcePtr> rerouted_for(std::vector<SourcePtr> sources, const Recipe& recipe)
{
    return PlanSources().reroute(std::move(sources), recipe);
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
