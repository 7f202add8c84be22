#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/python/requests.hpp"
#include "core/run/addresses.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/plan_sources.hpp"
#include "core/run/prepared_plan.hpp"
#include "core/run/recipe_file.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/stores.hpp"
#include "core/view/job_text.hpp"

#include <algorithm>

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

/// `_core.Plan`
struct CheckedPlan : PreparedPlan {
    /// Of a plan that was read from a file.
    std::optional<Path> destination;
};

CheckedPlan plan_for(const OpenSource& source, Recipe recipe, const std::optional<OpenSource>& like,
                     const Path& destination)
{
    return {prepare_plan(source.source, std::move(recipe),
                         {.like = like ? like->source : nullptr, .destination = destination})};
}

CheckedPlan plan_from_file(const Path& file)
{
    forget_listings();
    SavedPlan saved = load_plan(file);
    return {prepare_saved_plan(std::move(saved.plan)), saved.destination};
}

/// A saved plan stays as it is for its own destination.
CheckedPlan plan_for_destination(const CheckedPlan& checked, const Path& destination)
{
    return checked.destination == destination ? checked : CheckedPlan{checked.for_destination(destination)};
}

std::vector<nb::str> warnings_of(const CheckedPlan& checked)
{
    PreparedPlan accounted = checked;
    {
        const nb::gil_scoped_release released;
        accounted.account_for_files(checked.destination.value_or(""), false);
    }
    std::vector<Notice> notices = notices_of(checked.plan());
    std::ranges::copy(accounted.file_notices(), std::back_inserter(notices));
    return to_sentences(notices);
}

std::vector<nb::str> problems_of(const CheckedPlan& checked)
{
    std::vector<nb::str> sentences;
    for (const Problem& problem : checked.check().problems) {
        sentences.push_back(to_sentence(details_of(problem)));
    }
    return sentences;
}

std::vector<nb::str> suggestions_of(const CheckedPlan& checked)
{
    std::vector<nb::str> sentences;
    for (const Suggestion& suggestion : checked.suggestions()) {
        sentences.push_back(to_sentence(details_of(suggestion)));
    }
    return sentences;
}

std::vector<std::optional<Memory>> map_leaves(const CheckedPlan& checked)
{
    checked.require_sound();
    const std::vector<MappedBox> boxes = [&] {
        const nb::gil_scoped_release released;
        return map_planned(checked.plan(), checked.sources());
    }();
    std::vector<std::optional<Memory>> memory(boxes.size());
    std::ranges::transform(boxes, memory.begin(), mapped_memory);
    return memory;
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
        result = checked.run(destination, {limits, overwrite, verify}, together ? &*together : nullptr, owners);
    });
    return result;
}

void bind_recipe(nb::module_& module)
{
    nb::class_<Recipe>(module, "Recipe")
        .def(nb::init<>())
        .def_static("load", load_recipe, "file"_a, nb::call_guard<nb::gil_scoped_release>())
        .def(
            "save",
            [](const Recipe& recipe, const Path& file, const Path& source) {
                check_recipe_file(file, recipe, source);
                save_recipe(recipe, file);
            },
            "file"_a, "source"_a, nb::call_guard<nb::gil_scoped_release>())
        .def("apply", apply_option, "name"_a, "value"_a)
        .def("options", [](const Recipe& recipe) {
            std::vector<std::pair<std::string, std::string>> options;
            for (auto& [name, value] : options_of(recipe)) {
                options.emplace_back(std::move(name), std::move(value));
            }
            return options;
        });
    module.def(
        "absolute_destination", [](const Path& path) { return to_text(absolute_destination(path).text()); }, "path"_a);
    module.def(
        "open_source",
        [](const Path& path, const Recipe& recipe) {
            return OpenSource{open_checkpoint(path, open_options_of(recipe))};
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
        .def_prop_ro("warnings", [](const JobResult& result) { return to_sentences(notices_of(result)); })
        .def_prop_ro("risks",
                     [](const JobResult& result) { return to_sentences(notices_of(result), Notice::Level::Warning); });
}

} // namespace

void bind_plans(nb::module_& module)
{
    bind_recipe(module);
    bind_results(module);
    const auto without_gil = nb::call_guard<nb::gil_scoped_release>();
    nb::class_<CheckedPlan>(module, "Plan")
        .def_static("make", plan_for, "source"_a, "recipe"_a, "like"_a = nb::none(), "destination"_a = "", without_gil)
        .def_static("from_file", plan_from_file, "file"_a, without_gil)
        .def("for_destination", plan_for_destination, "destination"_a, without_gil)
        .def(
            "limit_rank_memory",
            [](CheckedPlan& checked, const std::string& size) {
                checked.set_limits({.rank_memory_bytes = parse_size_bytes(size)});
            },
            "size"_a)
        .def_prop_ro("suggestions", suggestions_of)
        .def_prop_ro("destination",
                     [](const CheckedPlan& checked) {
                         return checked.destination ? std::optional(to_path(checked.destination->native()))
                                                    : std::nullopt;
                     })
        .def_prop_ro("target", [](const CheckedPlan& checked) -> const Checkpoint& { return checked.plan().target; })
        .def_prop_ro("entries", [](const CheckedPlan& checked) -> const auto& { return checked.plan().entries; })
        .def_prop_ro("totals", [](const CheckedPlan& checked) { return checked.plan().totals; })
        .def_prop_ro("warnings", warnings_of)
        .def_prop_ro("risks",
                     [](const CheckedPlan& checked) { return to_sentences(checked.notices(), Notice::Level::Warning); })
        .def_prop_ro("summary", [](const CheckedPlan& checked) { return summarize(checked, {}); })
        .def_prop_ro("verdict", [](const CheckedPlan& checked) { return verdict_of(checked.check()); })
        .def_prop_ro("problems", problems_of)
        .def("require_sound", &CheckedPlan::require_sound)
        .def(
            "save",
            [](const CheckedPlan& checked, const Path& file, const Path& destination) {
                save_plan(checked.plan(), destination, file);
            },
            "file"_a, "destination"_a, without_gil)
        .def(
            "load",
            [](const CheckedPlan& checked, const Requests& requests, const Work& work, nb::handle team) {
                std::optional<PythonTeam> together;
                if (!team.is_none()) {
                    together.emplace(team);
                }
                checked.require_sound();
                const auto loads = load_requests(requests);
                std::vector<Notice> overflows;
                run_interruptibly(work, [&](const WorkOptions& options) {
                    overflows = load_planned(checked.plan(), checked.sources(), loads, options,
                                             together ? &*together : nullptr);
                });
                return to_sentences(overflows);
            },
            "requests"_a.noconvert(), "work"_a, "team"_a = nb::none())
        .def("map", map_leaves)
        .def("run", run_plan, "destination"_a, "overwrite"_a, "verify"_a, "work"_a, "team"_a.none(), "owners"_a);
}

} // namespace shardscope::python
