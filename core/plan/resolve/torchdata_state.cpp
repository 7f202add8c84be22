#include "core/plan/resolve/torchdata_state.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

constexpr std::string_view samples_path = "_sampler_iter_state/samples_yielded";
/// A loader with worker processes saves its last snapshot, and the steps taken since.
constexpr std::string_view snapshot_samples_path = "_snapshot/_main_snapshot/_sampler_iter_state/samples_yielded";

constexpr auto top_keys =
    std::to_array<std::string_view>({"_index_sampler_state", "_sampler_iter_state", "_sampler_iter_yielded",
                                     "_num_yielded", "_IterableDataset_len_called", "_shared_seed", "fetcher_state",
                                     "dataset_state", "_iterator_finished", "_snapshot", "_steps_since_snapshot"});

/// What a state says, which must be the same on all ranks.
struct Counts {
    std::optional<std::int64_t> samples, steps, later_steps;
    bool is_finished = false;
};

void take_count(std::optional<std::int64_t>& count, const Leaf& leaf)
{
    const auto* const number = std::get_if<std::int64_t>(&leaf.value);
    if (number == nullptr || *number < 0 || *number > max_loader_items) {
        fail(ErrorKind::Conflict, "{} should be a count, but is {}", named(leaf), describe(leaf.value));
    }
    if (count.value_or(*number) != *number) {
        fail(ErrorKind::Conflict, "the ranks were not saved at the same step: {} is {}, but another rank has {}",
             named(leaf), *number, *count);
    }
    count = *number;
}

void require_plain_sampler(std::string_view path, const Leaf& leaf)
{
    const bool has_content = leaf.kind != LeafKind::Value || leaf.value != Value{};
    for (const std::string_view key : split(path, '/')) {
        if (key == "generator") {
            fail(ErrorKind::Conflict, "its order comes from a RandomSampler's generator, not from a seed and an epoch");
        }
        if ((key == "fetcher_state" || key == "dataset_state") && has_content) {
            fail(ErrorKind::Conflict, "its dataset is iterable or has state of its own, in {}", named(leaf));
        }
    }
}

Counts counts_of(std::span<Draft* const> drafts, std::string_view prefix)
{
    Counts counts;
    for (const Draft* draft : drafts) {
        if (!draft->origin) {
            continue;
        }
        // What was saved counts, even if a rule has left it out.
        const Leaf& leaf = *draft->saved;
        const std::string_view path = std::string_view(draft->leaf.path).substr(prefix.size());
        require_plain_sampler(path, leaf);
        if (path == samples_path || path == snapshot_samples_path) {
            take_count(counts.samples, leaf);
        } else if (path == "_num_yielded" || path == "_snapshot/_snapshot_step") {
            take_count(counts.steps, leaf);
        } else if (path == "_steps_since_snapshot") {
            take_count(counts.later_steps, leaf);
        } else if (path == "_iterator_finished") {
            counts.is_finished = counts.is_finished || leaf.value == Value{true};
        }
    }
    return counts;
}

/// The batch size that the counts imply: nothing before the first batch, and unreliable after a short last one.
std::optional<std::int64_t> batch_size_of(const Counts& counts)
{
    const std::int64_t samples = counts.samples.value_or(0);
    const std::int64_t steps = counts.steps.value_or(0);
    const bool is_known = steps > 0 && samples > 0 && samples % steps == 0 && samples / steps <= max_loader_batch_size;
    return is_known ? std::optional(samples / steps) : std::nullopt;
}

} // namespace

std::optional<std::string_view> torchdata_prefix(std::string_view path)
{
    for (const std::string_view ending : {snapshot_samples_path, samples_path}) {
        if (path.ends_with(ending)) {
            path.remove_suffix(ending.size());
            return path.empty() || path.ends_with('/') ? std::optional(path) : std::nullopt;
        }
    }
    return std::nullopt;
}

bool is_torchdata_path(std::string_view path)
{
    return std::ranges::count(top_keys, path.substr(0, path.find('/'))) > 0;
}

LoaderState convert_torchdata(std::span<Draft* const> drafts, std::string_view prefix, const LoaderSettings& settings,
                              std::optional<std::int64_t> saved_ranks)
{
    const Counts counts = counts_of(drafts, prefix);
    const std::optional<std::int64_t> saved_batch_size = batch_size_of(counts);
    const std::int64_t samples = counts.samples.value_or(0);
    const std::int64_t later_steps = counts.later_steps.value_or(0);
    if (later_steps > 0 && (!saved_batch_size || later_steps > max_loader_items / *saved_batch_size)) {
        fail(ErrorKind::Conflict, "it was saved {} after a snapshot that does not tell the batch size",
             count_of(later_steps, "step"));
    }
    const std::int64_t per_rank =
        settings.items && saved_ranks ? (*settings.items + *saved_ranks - 1) / *saved_ranks : max_loader_items;

    std::vector<Message> missing;
    const auto need = [&](bool is_known, const char* setting, std::string_view alternative = {}) {
        if (!is_known) {
            missing.push_back(say("{}{}", option_name("loader", setting), alternative));
        }
    };
    need(settings.items.has_value(), "items=N");
    need(settings.epoch.has_value(), "epoch=N");
    need(saved_ranks.has_value(), "saved-ranks=N");
    need(settings.batch_size || (saved_batch_size && samples != per_rank), "batch-size=N");
    need(settings.seed || settings.shuffle == false, "seed=N", " (or shuffle=false)");
    if (!missing.empty()) {
        fail(ErrorKind::Conflict, "it does not record enough; add {}", listed(missing, 0, " "));
    }

    LoaderState run;
    run.items = *settings.items;
    run.fingerprint = settings.fingerprint.value_or("");
    run.shuffle = settings.shuffle.value_or(true);
    run.seed = settings.seed.value_or(0);
    run.epoch = *settings.epoch;
    run.batch_size = saved_batch_size.value_or(1);
    run.ranks = *saved_ranks;
    // The last of the later steps may have been short.
    const std::int64_t room = std::max<std::int64_t>(per_rank - samples, 0);
    const std::int64_t later = counts.is_finished ? room : std::min(later_steps * run.batch_size, room);
    return from_torchdata(std::move(run), samples + later);
}

} // namespace shardscope
