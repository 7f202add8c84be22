#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/table.hpp"
#include "core/inspect/comparison.hpp"
#include "core/inspect/sound_step.hpp"
#include "core/python/bindings.hpp"
#include "core/run/real_values.hpp"
#include "core/storage/stores.hpp"
#include "core/view/values/diff_text.hpp"

#include <optional>
#include <tuple>
#include <vector>

namespace shardscope::python {
namespace {

using namespace nb::literals;
/// For each leaf that differs: its path, the cells of its line, and its relative norm.
using Rows = std::vector<std::tuple<nb::str, std::vector<nb::str>, std::optional<double>>>;

/// Its notices name keywords, not flags.
nb::str summary_of(const Diff& diff)
{
    nb::str summary = to_text(summarize(diff));
    for (const Notice& notice : diff.notices()) {
        summary = nb::str(summary.attr("replace")(to_text(notice.message.text()), to_sentence(notice.message)));
    }
    return summary;
}

/// Whether they are the same, the summary, and the rows. `looking` says how to dequantise, and a `config` asks for
/// as_models.
std::tuple<bool, nb::str, Rows> compare(const OpenSource& a, const OpenSource& b, std::string_view atol,
                                        std::string_view rtol, bool structure, const std::optional<Recipe>& recipe,
                                        const Recipe& looking, const std::optional<std::string>& config,
                                        std::string_view sort, const Work& work)
{
    const DiffOrder order = parse_diff_order("sort", sort);
    const DiffSides sides{looking.computing.dequantize, looking.computing.saved_block, config.has_value(),
                          config.value_or("")};
    const DiffOptions options{.tolerance = {parse_tolerance("atol", atol), parse_tolerance("rtol", rtol)},
                              .structure_only = structure,
                              .recipe = recipe};
    std::optional<Diff> diff;
    run_interruptibly(work, [&](const WorkOptions& limits) {
        diff.emplace(compare_checkpoints(a.source, b.source, options, sides, limits));
    });
    Rows rows;
    for (const std::size_t i : differing_rows(*diff, order)) {
        const LeafDiff& row = diff->leaves()[i];
        const DiffRowText text = diff_row_text(*diff, row);
        rows.emplace_back(to_text(diff->leaf_of(row).path),
                          std::vector{to_text(text.change), to_text(text.path), to_text(text.what),
                                      to_text(text.differing), to_text(text.absolute),
                                      to_text(row.relative_norm ? "relative norm " + text.relative_norm : "")},
                          row.relative_norm);
    }
    return {diff->is_same(), summary_of(*diff), rows};
}

/// Dequantised as `looking` says, with the notices of that among its own.
OpenSource with_real_values(const OpenSource& opened, const Recipe& looking)
{
    if (!looking.computing.dequantize) {
        return opened;
    }
    RealValues real = real_values_of(opened.source, *looking.computing.dequantize, looking.computing.saved_block);
    for (const auto& [level, message] : real.notices) {
        real.source = with_note(real.source, message, level);
    }
    return {real.source};
}

std::pair<bool, std::vector<std::string>> verify(const OpenSource& opened, bool finite, const Work& work)
{
    Health health;
    run_interruptibly(
        work, [&](const WorkOptions& limits) { health = check_health(*opened.source, limits, {.finite = finite}); });
    return {health.is_sound(), health_lines(opened.source->checkpoint(), health)};
}

/// The step, and the newer ones with their objections.
auto latest(const std::filesystem::path& run, std::string_view prefix, bool finite, const Work& work)
{
    SoundStep found;
    run_interruptibly(work, [&](const WorkOptions& limits) {
        forget_listings();
        found = first_sound_step(step_candidates(run, std::string(prefix)), {.finite = finite}, limits);
    });
    std::vector<nb::str> passed_over;
    passed_over.reserve(found.passed_over.size());
    for (const StepCandidate& step : found.passed_over) {
        passed_over.push_back(to_sentence(say("passed over {}: {}", step.path, step.objection)));
    }
    return std::pair(found.path ? std::optional(to_path(found.path->text())) : std::nullopt, passed_over);
}

} // namespace

void bind_checks(nb::module_& module)
{
    module.def("with_real_values", with_real_values, "source"_a, "looking"_a);
    module.def("diff", compare, "a"_a, "b"_a, "atol"_a, "rtol"_a, "structure"_a, "recipe"_a.none(), "looking"_a,
               "config"_a.none(), "sort"_a, "work"_a);
    module.def("verify", verify, "source"_a, "finite"_a, "work"_a);
    module.def(
        "has_only_native_files",
        [](const std::filesystem::path& folder) {
            forget_listings();
            return !output_format("hdf5").overwrite_objection(Probe::of(folder));
        },
        "folder"_a, nb::call_guard<nb::gil_scoped_release>());
    module.def("latest", latest, "run"_a, "prefix"_a, "finite"_a, "work"_a);
}

} // namespace shardscope::python
