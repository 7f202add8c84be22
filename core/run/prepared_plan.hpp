#pragma once

#include "core/plan/checker.hpp"
#include "core/plan/suggestions.hpp"
#include "core/run/team.hpp"
#include "core/storage/location.hpp"

namespace shardscope {

class PlanSources;
struct PackedResolution;

/// A plan with its open sources and the checker's report, from which every face shows a job and runs it. Its
/// copies share the plan, which never changes, so any thread may hold one.
class PreparedPlan {
public:
    /// Checks `plan`, which need not be sound, against `sources`. Throws as check_plan does. `resolved`, if
    /// given, is what the plan's recipe means for these sources.
    PreparedPlan(Plan plan, std::vector<SourcePtr> sources, const PackedResolution* resolved = nullptr);

    [[nodiscard]] const Plan& plan() const;
    /// Both are as Plan::sources.
    [[nodiscard]] const std::vector<SourcePtr>& sources() const;
    [[nodiscard]] const std::vector<const Checkpoint*>& checkpoints() const;
    [[nodiscard]] const CheckReport& check() const { return check_; }
    /// Those of each source, then the plan's own, and then file_notices().
    [[nodiscard]] std::vector<Notice> notices() const;
    /// Empty until account_for_files, and for a plan that is not sound.
    [[nodiscard]] const std::vector<Notice>& file_notices() const { return file_notices_; }
    /// Searched for at the first call, which is slow if many leaves are missing.
    [[nodiscard]] std::vector<Suggestion> suggestions() const;

    /// Judges the plan against `limits`, in place of any earlier ones. Nothing is planned or proved again.
    void set_limits(const CheckLimits& limits);

    /// Finds what a job for `destination`, which may be empty, would carry along, leave behind and keep aside. A job
    /// that runs says the same in its result.
    void account_for_files(const Location& destination, bool overwrite);

    /// Itself, or planned again if its recipe names no format and the suffix of `destination` asks for one.
    [[nodiscard]] PreparedPlan for_destination(const Location& destination) const;

    /// Throws the first problem, with the best suggestion.
    void require_sound() const;

    /// As run_job_together, without checking again. With no team, it runs alone.
    JobResult run(const Location& destination, const JobOptions& options, Team* team = nullptr, // NOLINT(*-nodiscard)
                  std::span<const int> owners = {}) const;

private:
    struct Shared;

    std::shared_ptr<Shared> shared_;
    CheckReport check_;
    std::vector<Notice> file_notices_;
    /// How many of the problems hold whatever the limits are.
    std::size_t own_problems_;
};

struct Preparation {
    /// A wanted tree that is open already. It stands for the recipe's.
    SourcePtr like;
    /// If not empty, its suffix chooses the format unless the recipe does.
    Location destination;
    /// To reuse the sources of earlier plans.
    PlanSources* sources = nullptr;
    /// May refuse or replace the plan before it is checked.
    std::function<Plan(Plan, const std::vector<SourcePtr>&)> revise;
};

/// Opens the recipe's further sources, reroutes id tables, turns what the recipe says of the model into rules,
/// plans and checks. `first` is joined as the recipe says.
/// Throws as open_checkpoint and make_plan do.
PreparedPlan prepare_plan(SourcePtr first, Recipe recipe, const Preparation& how = {});

/// Checks a plan from a file against its sources as they are now. It opens them unless they are given.
PreparedPlan prepare_saved_plan(Plan plan, std::vector<SourcePtr> sources = {});

} // namespace shardscope
