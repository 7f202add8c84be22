#include "core/state/loader_state.hpp"

#include "core/model/fail.hpp"
#include "core/model/mesh.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {
namespace {

void require_within(std::string_view name, std::int64_t number, std::int64_t least, std::int64_t most)
{
    if (number < least || number > most) {
        fail(ErrorKind::Usage, "the loader's {} must be from {} to {}, but is {}", name, least, most, number);
    }
}

} // namespace

std::string_view name_of(LoaderLayout layout)
{
    return layout == LoaderLayout::Block ? "block" : "strided";
}

LoaderLayout parse_loader_layout(std::string_view name)
{
    for (const LoaderLayout layout : {LoaderLayout::Block, LoaderLayout::Strided}) {
        if (name == name_of(layout)) {
            return layout;
        }
    }
    fail(ErrorKind::Usage, "'{:.40}' is not a loader's layout; use block or strided", name);
}

std::int64_t count_positions(const std::vector<PositionRange>& ranges)
{
    std::int64_t count = 0;
    for (const auto& [begin, end] : ranges) {
        count += end - begin;
    }
    return count;
}

void validate(const LoaderState& state)
{
    require_within("number of items", state.items, 0, max_loader_items);
    require_within("epoch", state.epoch, 0, max_loader_items);
    require_within("batch size", state.batch_size, 1, max_loader_batch_size);
    require_within("number of ranks", state.ranks, 1, max_ranks);
    if (!is_utf8(state.fingerprint)) {
        fail(ErrorKind::Usage, "the dataset's fingerprint is not UTF-8; give it in hex");
    }
    if (state.pad && state.layout != LoaderLayout::Strided) {
        fail(ErrorKind::Usage, "only the strided layout pads; turn padding off");
    }
    std::int64_t reached = 0;
    for (const auto& [begin, end] : state.consumed) {
        if (begin < reached || end <= begin || end > state.items) {
            fail(ErrorKind::Usage, "the consumed range {}:{} is empty, out of order, or outside the {}", begin, end,
                 count_of(state.items, "item"));
        }
        reached = end;
    }
}

void require_same_dataset(const LoaderState& state, std::int64_t items, std::string_view fingerprint)
{
    if (items != state.items) {
        fail(ErrorKind::Conflict, "the position was saved for {}, but the dataset has {}; start a new epoch instead",
             count_of(state.items, "item"), items);
    }
    if (!fingerprint.empty() && !state.fingerprint.empty() && fingerprint != state.fingerprint) {
        fail(ErrorKind::Conflict, "the position was saved for the dataset '{}', not '{}'; start a new epoch instead",
             state.fingerprint, fingerprint);
    }
}

LoaderState from_torchdata(LoaderState run, std::int64_t samples_yielded)
{
    run.layout = LoaderLayout::Strided;
    run.consumed.clear();
    validate(run);
    const std::int64_t per_rank = (run.items + run.ranks - 1) / run.ranks;
    if (samples_yielded < 0 || samples_yielded > per_rank) {
        fail(ErrorKind::Conflict, "each rank has yielded {} samples, but {} on {} give it {}; check both numbers",
             samples_yielded, count_of(run.items, "item"), count_of(run.ranks, "rank"), per_rank);
    }
    if (samples_yielded > 0) {
        run.consumed.push_back({0, std::min(run.items, samples_yielded * run.ranks)});
    }
    return run;
}

} // namespace shardscope
