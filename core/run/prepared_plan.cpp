#include "core/run/prepared_plan.hpp"

#include "core/families/expansion.hpp"
#include "core/model/address.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/plan/check/capacity.hpp"
#include "core/plan/compact_plan.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/packed.hpp"
#include "core/run/addresses.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/plan_sources.hpp"
#include "core/run/write/carrying.hpp"
#include "core/run/write/checked_job.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <map>
#include <variant>

namespace shardscope {
namespace {

/// A plan file keeps only the sentences of its problems. Planning again gives the facts of those that still arise.
void recover_facts(Plan& plan, std::span<const Checkpoint* const> sources)
{
    if (plan.problems.empty()) {
        return;
    }
    std::map<std::string, Message> known;
    try {
        for (const Problem& problem : make_compact_plan(sources, plan.recipe).problems) {
            known.emplace(problem.message, problem.details);
        }
    } catch (const Error&) {
        return; // The check says what is wrong with the recipe or the sources.
    }
    for (Problem& problem : plan.problems) {
        if (const auto found = known.find(problem.message); found != known.end()) {
            problem.details = found->second;
        }
    }
}

void put_first(Plan& plan, const std::vector<Notice>& notices, const std::vector<Problem>& problems)
{
    const std::vector<Notice> own = notices_of(plan);
    plan.notices.clear();
    plan.warnings.clear();
    for (const auto* list : {&notices, &own}) {
        for (const auto& [level, message] : *list) {
            add_notice(plan, message, level);
        }
    }
    plan.problems.insert(plan.problems.begin(), problems.begin(), problems.end());
}

} // namespace

struct PreparedPlan::Shared {
    Plan plan;
    std::vector<SourcePtr> sources;
    std::vector<const Checkpoint*> checkpoints;
    LastResult<std::monostate, std::vector<Suggestion>> suggestions;
};

PreparedPlan::PreparedPlan(Plan plan, std::vector<SourcePtr> sources, const PackedResolution* resolved)
    : shared_(std::make_shared<Shared>())
{
    shared_->plan = std::move(plan);
    shared_->checkpoints = checkpoints_of(sources);
    shared_->sources = std::move(sources);
    check_ = resolved != nullptr ? check_plan_against(shared_->plan, shared_->checkpoints, *resolved)
                                 : check_plan(shared_->plan, shared_->checkpoints);
    own_problems_ = check_.problems.size();
}

const Plan& PreparedPlan::plan() const
{
    return shared_->plan;
}

const std::vector<SourcePtr>& PreparedPlan::sources() const
{
    return shared_->sources;
}

const std::vector<const Checkpoint*>& PreparedPlan::checkpoints() const
{
    return shared_->checkpoints;
}

std::vector<Notice> PreparedPlan::notices() const
{
    std::vector<Notice> all;
    for (const Checkpoint* checkpoint : checkpoints()) {
        std::ranges::move(notices_of(*checkpoint), std::back_inserter(all));
    }
    std::ranges::move(notices_of(plan()), std::back_inserter(all));
    std::ranges::copy(file_notices_, std::back_inserter(all));
    return all;
}

void PreparedPlan::account_for_files(const Location& destination, bool overwrite)
{
    if (own_problems_ > 0) {
        return;
    }
    const Checkpoint& first = *checkpoints().at(0);
    const CarriedFiles carried = plan_carrying(plan(), neighbours_of(first.location, first.files), destination);
    file_notices_ = notices_on_name(plan(), destination);
    std::ranges::copy(carried.notices, std::back_inserter(file_notices_));
    if (overwrite) {
        std::ranges::move(plan_keeping(plan(), carried, destination).notices, std::back_inserter(file_notices_));
    }
}

PreparedPlan PreparedPlan::for_destination(const Location& destination) const
{
    const Recipe recipe = with_format_for(plan().recipe, *checkpoints().at(0), destination);
    // Planning again would hide that the source of a saved plan has changed.
    if (recipe.format == plan().recipe.format || own_problems_ > 0) {
        return *this;
    }
    return {make_compact_plan(checkpoints(), recipe), sources()};
}

std::vector<Suggestion> PreparedPlan::suggestions() const
{
    return shared_->suggestions.get({}, [&] { return suggest_renames(plan(), checkpoints()); });
}

void PreparedPlan::set_limits(const CheckLimits& limits)
{
    check_.problems.resize(own_problems_);
    check_.limits = limits;
    check_capacity(check_);
}

void PreparedPlan::require_sound() const
{
    try {
        require_no_problems(check_.problems);
    } catch (const Error& error) {
        if (const std::vector<Suggestion> found = suggestions(); !found.empty()) {
            fail(error.kind(), "{}; {}", error, details_of(found.front()));
        }
        throw;
    }
}

JobResult PreparedPlan::run(const Location& destination, const JobOptions& options, Team* team,
                            std::span<const int> owners) const
{
    return run_checked_job(team, plan(), check_, sources(), destination, options, owners);
}

PreparedPlan prepare_plan(SourcePtr first, Recipe recipe, const Preparation& how)
{
    recipe = with_format_for(with_credentials_aside(std::move(recipe)), first->checkpoint(), how.destination);
    // Before anything else is opened, a branch of the Hub still means the commit that `first` was read from.
    if (is_address(recipe.config)) {
        recipe.config = resolved_path(recipe.config).text();
    }
    if (how.like) {
        recipe.like = how.like->checkpoint().location;
    }
    if (families::needs_llama_join(recipe, first->checkpoint())) {
        recipe.merge = {parse_merge_rule("llama")};
        first = open_checkpoint(first->checkpoint().location, open_options_of(recipe));
    }
    PlanSources fresh;
    PlanSources& known = how.sources != nullptr ? *how.sources : fresh;
    std::vector<SourcePtr> sources = known.gather(first, recipe, how.like);
    const bool waits_for_rules = computes(recipe) && families::converts(recipe);
    const families::Expansion expansion = families::expand(std::move(recipe), checkpoints_of(sources));
    if (waits_for_rules) {
        sources = known.gather(std::move(first), expansion.recipe, how.like);
    }
    std::optional<PackedResolution> resolved;
    Plan plan = make_compact_plan(checkpoints_of(sources), expansion.recipe, &resolved);
    if (how.revise) {
        plan = how.revise(std::move(plan), sources);
    }
    put_first(plan, expansion.notices, expansion.problems);
    const bool is_as_resolved = resolved && plan.recipe == expansion.recipe;
    return {std::move(plan), std::move(sources), is_as_resolved ? &*resolved : nullptr};
}

PreparedPlan prepare_saved_plan(Plan plan, std::vector<SourcePtr> sources)
{
    if (sources.empty()) {
        sources = open_sources(plan);
    }
    recover_facts(plan, checkpoints_of(sources));
    return {std::move(plan), std::move(sources)};
}

} // namespace shardscope
