#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/commands/report_file.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/message_json.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/cli/output/text_table.hpp"
#include "core/formats/open.hpp"
#include "core/inspect/comparison.hpp"
#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/run/plan_sources.hpp"
#include "core/run/recipe_file.hpp"
#include "core/view/values/diff_text.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>
#include <vector>

namespace shardscope::cli {
namespace {

void write_side(JsonWriter& json, std::string_view key, const Leaf& leaf)
{
    json.key(key).begin_object();
    write_leaf_name(json, leaf);
    write_leaf_type(json, leaf);
    if (leaf.kind == LeafKind::Value) {
        json.key("value").value(leaf.value);
    }
    json.end();
}

void write_errors(JsonWriter& json, const ElementErrors& errors, const Shape& shape)
{
    json.key("elements").integer(element_count(shape)).key("differing").integer(errors.differing);
    json.key("not_finite").integer(errors.not_finite);
    if (errors.first) {
        json.key("first_at").integers(index_at(shape, *errors.first));
    }
    if (errors.absolute) {
        json.key("max_abs").real(errors.absolute->error);
        json.key("max_abs_at").integers(index_at(shape, errors.absolute->position));
        json.key("max_rel").real(errors.relative->error);
        json.key("max_rel_at").integers(index_at(shape, errors.relative->position));
    }
}

/// The equal leaves too, unless `--top` is given: in A's order or, with `--sort`, after the `listed` differences.
std::vector<std::size_t> json_rows(const Arguments& arguments, const Diff& diff, std::vector<std::size_t> listed)
{
    const bool is_sorted = arguments.has("sort");
    if (arguments.has("top")) {
        return listed;
    }
    if (!is_sorted) {
        listed.clear();
    }
    for (std::size_t i = 0; i < diff.leaves().size(); ++i) {
        if (!is_sorted || diff.leaves()[i].change == Change::Same) {
            listed.push_back(i);
        }
    }
    return listed;
}

void print_diff_json(Output& out, const Diff& diff, std::span<const std::size_t> rows)
{
    JsonWriter json(out);
    json.begin_object().key("same").boolean(diff.is_same()).key("summary").string(summarize(diff));
    json.key("leaves").begin_array();
    for (const std::size_t i : rows) {
        const LeafDiff& row = diff.leaves()[i];
        json.begin_object();
        write_leaf_name(json, diff.leaf_of(row));
        json.key("change").string(name_of(row.change));
        if (row.a) {
            write_side(json, "a", diff.a().leaves[*row.a]);
        }
        if (row.b) {
            write_side(json, "b", diff.b().leaves[*row.b]);
        }
        if (row.errors) {
            write_errors(json, *row.errors, diff.leaf_of(row).type->shape);
        }
        if (row.relative_norm) {
            json.key("rel_norm").real(*row.relative_norm);
        }
        if (!row.damage.empty()) {
            json.key("damage").string(row.damage);
        }
        json.end();
    }
    write_notices(json.end(), diff.notices());
    json.end();
}

void print_diff_text(Output& out, const Diff& diff, std::span<const std::size_t> rows)
{
    Table table({{"Change"},
                 {"Path"},
                 {"A → B"},
                 {"Differing", true},
                 {"Largest error"},
                 {"Largest relative"},
                 {"Relative norm"}});
    for (const std::size_t i : rows) {
        DiffRowText text = diff_row_text(diff, diff.leaves()[i]);
        table.add(
            {text.change, text.path, text.what, text.differing, text.absolute, text.relative, text.relative_norm});
    }
    if (!rows.empty()) {
        table.print(out);
    }
    if (const std::string rest = describe_unlisted(diff, rows.size()); !rest.empty()) {
        out.line(rest);
    }
    out.line(summarize(diff));
}

/// `--merge` is for whichever of the two it fits, so that per-rank files can be compared with their joined form.
std::pair<SourcePtr, SourcePtr> open_both(const Invocation& call, const std::optional<Recipe>& recipe)
{
    const Recipe joining = merge_recipe(call.arguments);
    std::vector<SourcePtr> sources;
    std::vector<Error> misfits;
    for (const std::string& path : std::span(call.arguments.operands).first(2)) {
        const bool follows_recipe = sources.empty() && recipe && !recipe->merge.empty();
        Recipe rules = follows_recipe ? *recipe : joining;
        rules.step = joining.step ||
                     (recipe && (sources.empty() ? open_options_of(*recipe).step : recipe->format == same_format));
        try {
            sources.push_back(open_source(path, rules));
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Usage || follows_recipe) {
                throw;
            }
            sources.push_back(open_source(path, {.step = rules.step}));
            misfits.push_back(error);
        }
        report_notes(call, sources.back()->checkpoint());
    }
    if (misfits.size() == 2) {
        throw Error(misfits.front());
    }
    if (!misfits.empty()) {
        report(call.console, fmt::format("note: one checkpoint is not joined: {}", misfits.front().what()));
    }
    return {sources[0], sources[1]};
}

/// The part of the command line that decides the outcome.
std::string command_of(const Arguments& arguments)
{
    std::string line = "shardscope diff";
    for (const std::string& operand : arguments.operands) {
        line += " " + shell_quote(operand);
    }
    for (const auto& [name, value] : arguments.options) {
        if (name != report_option.name && name != "json") {
            line += " --" + name +
                    (name == "structure" || name == "step" || name == "convert" ? "" : " " + shell_quote(value));
        }
    }
    return line;
}

int run_diff(const Invocation& call)
{
    const Arguments& arguments = call.arguments;
    DiffOptions options{.tolerance = {parse_tolerance("--atol", arguments.value("atol").value_or("")),
                                      parse_tolerance("--rtol", arguments.value("rtol").value_or(""))},
                        .structure_only = arguments.has("structure"),
                        .patterns = {arguments.operands.begin() + 2, arguments.operands.end()}};
    if (const auto file = arguments.value("recipe")) {
        options.recipe = load_recipe(*file);
    }
    if (arguments.has("convert") ? arguments.has("recipe") : arguments.has("config")) {
        fail(ErrorKind::Usage, "--config goes with --convert, and --recipe does not");
    }
    const Computing asked = dequantising_of(arguments);
    const DiffSides sides{asked.dequantize, asked.saved_block, arguments.has("convert"),
                          arguments.value("config").value_or("")};
    const std::optional<int> top = arguments.integer("top", 1, std::numeric_limits<int>::max());
    const DiffOrder order = parse_diff_order("--sort", arguments.value("sort").value_or(top ? "rel_norm" : "path"));
    const auto saved = open_both(call, options.recipe);
    check_report_file(call, {saved.first, saved.second});
    const Diff diff = [&] {
        ProgressBar bar(call.console);
        return compare_checkpoints(saved.first, saved.second, options, sides, bar.watching(work_options(arguments)));
    }();
    std::vector<std::size_t> rows = differing_rows(diff, order);
    if (top) {
        rows.resize(std::min(rows.size(), static_cast<std::size_t>(*top)));
    }
    write_report(call, [&](const Browser& browser) { return browser.diff_report(diff, rows, command_of(arguments)); });
    call.wants_json() ? print_diff_json(call.out, diff, json_rows(arguments, diff, rows))
                      : print_diff_text(call.out, diff, rows);
    call.out.flush();
    std::vector<std::string> damage;
    for (const LeafDiff& row : diff.leaves()) {
        if (row.change == Change::Unreadable) {
            damage.push_back(row.damage);
        }
    }
    report_some(call.console, damage);
    return !damage.empty() ? exit_error : diff.is_same() ? exit_fine : exit_finding;
}

} // namespace

Command diff_command()
{
    return {
        .name = "diff",
        .summary = "Compare two checkpoints of any formats and shardings",
        .operands = {{"A", checkpoint_help},
                     {"B", "The checkpoint to compare it with"},
                     {"PATTERN", "Only the leaves at or below this path", true}},
        .options = {{"atol", "NUMBER", "Allow |a - b| up to this much; 0 by default"},
                    {"rtol", "NUMBER", "Allow this part of |b| more, as numpy.isclose does; 0 by default"},
                    {"structure", "", "Compare only names, dtypes and shapes, and read no tensor"},
                    {"recipe", "FILE", "Apply this recipe to A first, which proves a conversion"},
                    {"convert", "", "Compare the models that they hold, whatever their layouts"},
                    {"config", "FILE", "With --convert: the config.json for one that has none; by default the other's"},
                    dequantize_option,
                    {"sort", "COLUMN", "Largest first: rel_norm, max_abs, max_rel or differing; or else by path"},
                    {"top", "N", "List only the first N differences, by rel_norm unless --sort says"},
                    merge_option,
                    step_option,
                    report_option,
                    memory_option,
                    threads_option},
        .examples = {{"Prove that a reshard changed no weight", "diff step-900 on-3 model"},
                     {"See what moved in one layer", "diff step-800 step-900 '*layers.0' --rtol 1e-3"},
                     {"Compare two layouts of one model", "diff megatron-run model --convert"},
                     {"See what quantising cost most", "diff fp8 model --dequantize float32 --top 10"},
                     {"Prove an export", "diff step-900 model --recipe export.json"}},
        .run = run_diff,
    };
}

} // namespace shardscope::cli
