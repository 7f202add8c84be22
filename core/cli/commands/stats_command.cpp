#include "core/cli/arguments/shared_options.hpp"
#include "core/cli/output/leaf_json.hpp"
#include "core/cli/output/like_messages.hpp"
#include "core/cli/output/message_json.hpp"
#include "core/cli/output/progress_bar.hpp"
#include "core/cli/output/statistics_text.hpp"
#include "core/inspect/statistics.hpp"
#include "core/inspect/unexamined.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"
#include "core/run/real_values.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace shardscope::cli {
namespace {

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

/// Names the leaf, so that the damage of one file can list what it harms.
Message why_unread(const Leaf& leaf, const LeafStatistics& result)
{
    const Message why = detailed(result.damage, leaf.damage_details);
    return leaf.damage.empty() || why.facts().leaf ? why : say("cannot read {}: {}", named(leaf), why);
}

int run_stats(const Invocation& call)
{
    const Measure* const order = measure_to_sort_by(call.arguments);
    const bool by_shard = call.arguments.has("shards");
    const Folding folding = folding_of(call.arguments, {"sort", "shards"});
    const Computing asked = dequantising_of(call.arguments);
    SourcePtr source = open_source(call);
    std::vector<Notice> notes;
    if (asked.dequantize) {
        RealValues real = real_values_of(source, *asked.dequantize, asked.saved_block);
        source = real.source;
        notes = std::move(real.notices);
    }
    const Checkpoint& checkpoint = source->checkpoint();
    report_notes(call, checkpoint, folding);
    const auto leaves = select_leaves(checkpoint, {call.arguments.operands.begin() + 1, call.arguments.operands.end()});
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
    std::vector<Message> damage;
    for (const LeafStatistics& result : results) {
        total.merge(result.whole);
        if (!result.damage.empty()) {
            damage.push_back(why_unread(checkpoint.leaves[result.leaf], result));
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
    if (call.wants_json()) {
        print_statistics_json(call.out, checkpoint, results, total, by_shard, notes);
    } else {
        print_statistics_text(call.out, checkpoint, results, total,
                              {folding.all || by_shard || order != nullptr, folding.depth});
        for (const LikeNotices& like : group_notices(notes, folding)) {
            call.out.line(like.notice.message.text());
        }
    }
    call.out.flush();
    report_grouped(call.console, damage, folding);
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
                    all_option,
                    depth_option,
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
