#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/message_json.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/cli/output/text_table.hpp"
#include "core/inspect/statistics.hpp"
#include "core/inspect/unexamined.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"
#include "core/run/real_values.hpp"
#include "core/view/tree/outline.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

namespace shardscope::cli {
namespace {

struct Measure {
    std::string_view key;
    std::string_view title;
    double (*of)(const Statistics&);
    bool is_count = false;
};

constexpr std::array measures{
    Measure{"min", "Min", [](const Statistics& s) { return s.minimum(); }},
    Measure{"max", "Max", [](const Statistics& s) { return s.maximum(); }},
    Measure{"mean", "Mean", [](const Statistics& s) { return s.mean(); }},
    Measure{"std", "Deviation", [](const Statistics& s) { return s.deviation(); }},
    Measure{"norm", "Norm", [](const Statistics& s) { return s.norm(); }},
    Measure{"zeros", "Zeros", [](const Statistics& s) { return static_cast<double>(s.zeros()); }, true},
    Measure{"nans", "NaN", [](const Statistics& s) { return static_cast<double>(s.nans()); }, true},
    Measure{"infs", "Infinite", [](const Statistics& s) { return static_cast<double>(s.infinities()); }, true},
};

const Measure* measure_to_sort_by(const Arguments& arguments)
{
    const auto key = arguments.value("sort");
    const auto* const found = std::ranges::find(measures, key.value_or(""), &Measure::key);
    if (key && found == measures.end()) {
        fail(ErrorKind::Usage, "--sort takes min, max, mean, std, norm, zeros, nans or infs, not '{}'", *key);
    }
    return key ? found : nullptr;
}

void write_measures(JsonWriter& json, const Statistics& statistics)
{
    json.key("count").integer(statistics.count());
    for (const Measure& measure : measures) {
        const double number = measure.of(statistics);
        json.key(measure.key);
        measure.is_count ? json.integer(static_cast<std::int64_t>(number)) : json.real(number);
    }
}

void print_statistics_json(Output& out, const Checkpoint& checkpoint, const std::vector<LeafStatistics>& results,
                           const Statistics& total, bool by_shard, std::span<const Notice> notes)
{
    JsonWriter json(out);
    json.begin_object().key("leaves").begin_array();
    for (const LeafStatistics& result : results) {
        json.begin_object();
        write_leaf_name(json, checkpoint.leaves[result.leaf]);
        write_leaf_type(json, checkpoint.leaves[result.leaf]);
        if (!result.damage.empty()) {
            json.key("damage").string(result.damage).end();
            continue;
        }
        write_measures(json, result.whole);
        if (by_shard) {
            json.key("shards").begin_array();
            for (const auto& [shard, statistics] : result.shards) {
                json.begin_object().key("rank").integer(shard.rank);
                json.key("offset").integers(shard.box.offset).key("shape").integers(shard.box.shape);
                write_measures(json, statistics);
                json.end();
            }
            json.end();
        }
        json.end();
    }
    json.end().key("total").begin_object();
    write_measures(json, total);
    std::vector<Notice> notices = notices_of(checkpoint);
    notices.insert(notices.end(), notes.begin(), notes.end());
    write_notices(json.end(), notices);
    json.end();
}

void add_row(Table& table, std::vector<std::string> cells, const Statistics& statistics)
{
    for (const Measure& measure : measures) {
        const double number = measure.of(statistics);
        cells.push_back(measure.is_count     ? fmt::format("{:.0f}", number)
                        : std::isnan(number) ? "-"
                                             : fmt::format("{:.5g}", number));
    }
    table.add(std::move(cells));
}

void print_statistics_text(Output& out, const Checkpoint& checkpoint, const std::vector<LeafStatistics>& results,
                           const Statistics& total, std::span<const Notice> notes)
{
    std::vector<Table::Column> columns{{"Path"}, {"Type"}};
    std::ranges::transform(measures, std::back_inserter(columns),
                           [](const Measure& measure) { return Table::Column{measure.title, true}; });
    Table table(std::move(columns));
    std::size_t not_finite = 0;
    for (const LeafStatistics& result : results) {
        const Leaf& leaf = checkpoint.leaves[result.leaf];
        const std::string name = printable(leaf.path) + (leaf.rank ? fmt::format(" (rank {})", *leaf.rank) : "");
        if (!result.damage.empty()) {
            table.add({name, is_unsupported(leaf) ? "unsupported" : "damaged"});
            continue;
        }
        add_row(table, {name, describe(*leaf.type)}, result.whole);
        not_finite += result.whole.nans() + result.whole.infinities() > 0 ? 1 : 0;
        for (const auto& [shard, statistics] : result.shards) {
            add_row(table, {fmt::format("  rank {}", shard.rank), describe(shard.box)}, statistics);
        }
    }
    if (results.size() > 1) {
        add_row(table, {"(all)", ""}, total);
    }
    if (!results.empty()) {
        table.print(out);
    }
    out.line(count_of(results.size(), "tensor") +
             (not_finite == 0
                  ? "."
                  : fmt::format(", {} with NaN or infinity, which count in the last two columns alone.", not_finite)));
    for (const Notice& note : notes) {
        out.line(note.message.text());
    }
}

int run_stats(const Invocation& call)
{
    const Measure* const order = measure_to_sort_by(call.arguments);
    const Computing asked = dequantising_of(call.arguments);
    SourcePtr source = open_source(call);
    std::vector<Notice> notes;
    if (asked.dequantize) {
        RealValues real = real_values_of(source, *asked.dequantize, asked.saved_block);
        source = real.source;
        notes = std::move(real.notices);
    }
    const Checkpoint& checkpoint = source->checkpoint();
    report_notes(call, checkpoint);
    const auto leaves = select_leaves(checkpoint, {call.arguments.operands.begin() + 1, call.arguments.operands.end()});
    const bool by_shard = call.arguments.has("shards");
    auto results = [&] {
        ProgressBar bar(call.console);
        return gather_statistics(*source, leaves, by_shard, bar.watching(work_options(call.arguments)));
    }();
    if (order != nullptr) {
        std::ranges::stable_sort(results, std::greater{}, [&](const LeafStatistics& result) {
            const double number = order->of(result.whole);
            return std::isnan(number) ? HUGE_VAL : std::abs(number);
        });
    }

    Statistics total;
    std::vector<std::string> damage;
    for (const LeafStatistics& result : results) {
        total.merge(result.whole);
        if (!result.damage.empty()) {
            damage.push_back(result.damage);
        }
    }
    std::ranges::move(unmeasured_notes(checkpoint, leaves), std::back_inserter(notes));
    if (!asked.dequantize) {
        const std::vector<std::size_t> weights = dequantisable_weights(checkpoint);
        const auto is_weight = [&](std::size_t leaf) { return std::ranges::binary_search(weights, leaf); };
        if (const auto count = static_cast<std::size_t>(std::ranges::count_if(leaves, is_weight)); count > 0) {
            notes.push_back(stored_codes_note("Left", say("{}", count_of(count, "quantised weight"))));
        }
    }
    call.wants_json() ? print_statistics_json(call.out, checkpoint, results, total, by_shard, notes)
                      : print_statistics_text(call.out, checkpoint, results, total, notes);
    call.out.flush();
    report_some(call.console, damage);
    return damage.empty() ? exit_fine : exit_error;
}

} // namespace

Command stats_command()
{
    return {
        .name = "stats",
        .summary = "Show exact statistics of each tensor, or of each shard",
        .operands = {{"CKPT", checkpoint_help}, {"PATTERN", "Only the tensors at or below this path", true}},
        .options = {{"shards", "", "Also for the box that each rank holds"},
                    {"sort", "COLUMN", "Furthest from zero first: min, max, mean, std, norm, zeros, nans or infs"},
                    dequantize_option,
                    merge_option,
                    step_option,
                    memory_option,
                    threads_option},
        .examples = {{"Find the layer that blew up", "stats step-900 --sort norm"},
                     {"And the rank", "stats step-900 '*layers.2' --shards"},
                     {"Measure a quantised model", "stats model.gguf --dequantize float32"}},
        .run = run_stats,
    };
}

} // namespace shardscope::cli
