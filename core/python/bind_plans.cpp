#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/plan/suggestions.hpp"
#include "core/python/requests.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/recipe_file.hpp"
#include "core/run/team.hpp"

namespace shardscope::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

/// A Python object with `member`, `size` and `exchange`.
class PythonTeam final : public Team {
public:
    explicit PythonTeam(nb::handle team)
        : team_(team), member_(nb::cast<int>(team.attr("member"))), size_(nb::cast<int>(team.attr("size")))
    {
    }

    [[nodiscard]] int member() const override { return member_; }
    [[nodiscard]] int size() const override { return size_; }

    std::vector<std::string> exchange(const std::string& message) override
    {
        const nb::gil_scoped_acquire gil;
        try {
            std::vector<std::string> messages;
            for (const nb::handle item : team_.attr("exchange")(nb::bytes(message.data(), message.size()))) {
                const auto bytes = nb::cast<nb::bytes>(item);
                messages.emplace_back(bytes.c_str(), bytes.size());
            }
            return messages;
        } catch (const nb::python_error& error) {
            throw Error(ErrorKind::Io, nb::str(error.value()).c_str());
        }
    }

private:
    nb::handle team_;
    int member_;
    int size_;
};

struct CheckedPlan {
    std::vector<SourcePtr> sources;
    Plan plan;
    CheckReport check;
    std::vector<std::string> suggestions;
    std::optional<Path> destination;

    void prove()
    {
        check = check_plan(plan, checkpoints_of(sources));
        for (const Suggestion& suggestion : suggest_renames(plan, checkpoints_of(sources))) {
            suggestions.push_back(describe(suggestion));
        }
    }

    void require_sound() const
    {
        try {
            require_no_problems(check.problems);
        } catch (const Error& error) {
            fail(error.kind(), "{}{}", error.what(), suggestions.empty() ? "" : "; " + suggestions.front());
        }
    }
};

/// `like`, if given, stands in for the recipe's own.
CheckedPlan plan_for(const OpenSource& source, Recipe recipe, const std::optional<OpenSource>& like)
{
    CheckedPlan checked;
    if (like) {
        checked.sources = with_further_sources(source.source, {.fallbacks = recipe.fallbacks});
        checked.sources.push_back(like->source);
        recipe.like = like->source->checkpoint().location;
        checked.sources = rerouted_for(std::move(checked.sources), recipe);
    } else {
        checked.sources = with_further_sources(source.source, recipe);
    }
    checked.plan = make_plan(checkpoints_of(checked.sources), recipe);
    checked.prove();
    return checked;
}

CheckedPlan plan_from_file(const Path& file)
{
    SavedPlan saved = load_plan(file);
    CheckedPlan checked{open_sources(saved.plan), std::move(saved.plan)};
    checked.destination = saved.destination;
    checked.prove();
    return checked;
}

JobResult run_plan(const CheckedPlan& checked, const Path& destination, bool overwrite, bool verify, const Work& work,
                   nb::handle team, const std::vector<int>& owners)
{
    checked.require_sound();
    std::optional<PythonTeam> together;
    if (!team.is_none()) {
        together.emplace(team);
    }
    JobResult result;
    run_interruptibly(work, [&](const WorkOptions& limits) {
        const JobOptions options{limits, overwrite, verify};
        result = together ? run_job_together(*together, checked.plan, checked.sources, destination, options, owners)
                          : run_job(checked.plan, checked.sources, destination, options);
    });
    return result;
}

void bind_recipe(nb::module_& module)
{
    nb::class_<Recipe>(module, "Recipe")
        .def(nb::init<>())
        .def_static("load", load_recipe, "file"_a)
        .def("save", save_recipe, "file"_a)
        .def("apply", apply_option, "name"_a, "value"_a)
        .def("options", [](const Recipe& recipe) {
            std::vector<std::pair<std::string, std::string>> options;
            for (auto& [name, value] : options_of(recipe)) {
                options.emplace_back(std::move(name), std::move(value));
            }
            return options;
        });
    module.def(
        "open_source",
        [](const Path& path, const Recipe& recipe) {
            return OpenSource{open_checkpoint(path, {recipe.merge, recipe.fused_rules})};
        },
        "path"_a, "recipe"_a, nb::call_guard<nb::gil_scoped_release>());
}

void bind_results(nb::module_& module)
{
    nb::class_<ByteCounts>(module, "ByteCounts")
        .def_ro("read", &ByteCounts::read)
        .def_ro("written", &ByteCounts::written)
        .def_ro("skipped", &ByteCounts::skipped);
    nb::class_<PlanEntry>(module, "PlanEntry")
        .def_ro("path", &PlanEntry::path)
        .def_ro("bytes", &PlanEntry::bytes)
        .def_prop_ro("reason", [](const PlanEntry& entry) { return to_text(entry.reason); })
        .def_prop_ro("verdict", [](const PlanEntry& entry) { return name_of(entry.verdict); });
    nb::class_<JobResult>(module, "JobResult")
        .def_ro("bytes", &JobResult::bytes)
        .def_ro("seconds", &JobResult::seconds)
        .def_ro("warnings", &JobResult::warnings);
}

} // namespace

void bind_plans(nb::module_& module)
{
    bind_recipe(module);
    bind_results(module);
    const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
    nb::class_<CheckedPlan>(module, "Plan")
        .def_static("make", plan_for, "source"_a, "recipe"_a, "like"_a = nb::none(), without_gil)
        .def_static("from_file", plan_from_file, "file"_a, without_gil)
        .def_ro("suggestions", &CheckedPlan::suggestions)
        .def_ro("destination", &CheckedPlan::destination)
        .def_prop_ro("target", [](const CheckedPlan& checked) -> const Checkpoint& { return checked.plan.target; })
        .def_prop_ro("entries", [](const CheckedPlan& checked) -> const auto& { return checked.plan.entries; })
        .def_prop_ro("totals", [](const CheckedPlan& checked) { return checked.plan.totals; })
        .def_prop_ro("warnings", [](const CheckedPlan& checked) { return checked.plan.warnings; })
        .def_prop_ro("summary", [](const CheckedPlan& checked) { return summarize(checked.plan); })
        .def_prop_ro("verdict", [](const CheckedPlan& checked) { return verdict_of(checked.check); })
        .def_prop_ro("problems",
                     [](const CheckedPlan& checked) {
                         std::vector<nb::str> sentences;
                         sentences.reserve(checked.check.problems.size());
                         for (const Problem& problem : checked.check.problems) {
                             sentences.push_back(to_text(problem.message));
                         }
                         return sentences;
                     })
        .def("require_sound", &CheckedPlan::require_sound)
        .def(
            "save",
            [](const CheckedPlan& checked, const Path& file, const Path& destination) {
                save_plan(checked.plan, destination, file);
            },
            "file"_a, "destination"_a, without_gil)
        .def(
            "load",
            [](const CheckedPlan& checked, const Requests& requests, const Work& work) {
                checked.require_sound();
                const auto loads = load_requests(requests);
                run_interruptibly(work, [&](const WorkOptions& options) {
                    load_planned(checked.plan, checked.sources, loads, options);
                });
            },
            "requests"_a.noconvert(), "work"_a)
        .def("run", run_plan, "destination"_a, "overwrite"_a, "verify"_a, "work"_a, "team"_a.none(), "owners"_a);
}

} // namespace shardscope::python
