#include "core/state/id_table.hpp"

#include "core/model/fail.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace shardscope {
namespace {

using Column = std::vector<std::int64_t>;

std::array<Column*, 4> columns_of(IdTableState& state)
{
    return {&state.ids, &state.rows, &state.counts, &state.last_access};
}

struct Ranked {
    long double score;
    std::size_t index;

    /// Falling score, and the earlier on a tie: the order of a stable sort.
    bool operator<(const Ranked& other) const
    {
        return score != other.score ? score > other.score : index < other.index;
    }
};

} // namespace

IdTable::IdTable(IdTableSettings settings, std::int64_t size, std::int64_t first_row)
    : settings_(settings), random_(settings.seed)
{
    if (size < 1 || first_row < 0 || settings.eviction_interval < 1) {
        fail(ErrorKind::Usage, "an id table needs a size and an eviction interval of at least 1, not {} and {}", size,
             settings.eviction_interval);
    }
    state_ = {{first_row, first_row + size}, Column(size, free_id), Column(size)};
    std::iota(state_.rows.begin(), state_.rows.end(), first_row);
    state_.counts.resize(settings.policy != IdTableSettings::Policy::Lru ? size : 0);
    state_.last_access.resize(settings.policy != IdTableSettings::Policy::Lfu ? size : 0);
}

IdTable IdTable::resume(IdTableSettings settings, const IdTableState& saved, int rank)
{
    if (rank < 0 || rank >= saved.ranks()) {
        fail(ErrorKind::Usage, "the id table has no segment for rank {}", rank);
    }
    // A lone segment may start anywhere; it is checked as the table that it would be at row 0.
    IdTableState from_zero = saved;
    for (Column* numbers : {&from_zero.bounds, &from_zero.rows}) {
        std::ranges::for_each(*numbers, [&](std::int64_t& row) { row -= saved.bounds.front(); });
    }
    if (const auto faults = integrity_faults(from_zero); !faults.empty()) {
        fail(ErrorKind::Corrupt, "the id table is damaged: {}", faults.front());
    }
    IdTable table(settings, saved.bounds[rank + 1] - saved.bounds[rank], saved.bounds[rank]);
    if (table.state_.counts.empty() != saved.counts.empty() ||
        table.state_.last_access.empty() != saved.last_access.empty()) {
        fail(ErrorKind::Usage, "the id table was saved with the statistics of another eviction policy");
    }
    const std::array from{&saved.ids, &saved.rows, &saved.counts, &saved.last_access};
    for (std::size_t i = 0; i < from.size(); ++i) {
        if (Column& column = *columns_of(table.state_)[i]; !column.empty()) {
            std::copy_n(from[i]->begin() + from_zero.bounds[rank], column.size(), column.begin());
        }
    }
    table.last_update_ = table.state_.step = saved.step;
    return table;
}

void IdTable::remap(std::span<const std::int64_t> ids, std::span<std::int64_t> rows) const
{
    if (ids.size() != rows.size()) {
        fail(ErrorKind::Usage, "{} ids cannot be remapped into {} rows", ids.size(), rows.size());
    }
    // Many searches advance together, so that their cache misses overlap.
    constexpr std::size_t lanes = 16;
    const std::int64_t* const sorted = state_.ids.data();
    for (std::size_t first = 0; first < ids.size(); first += lanes) {
        const std::size_t count = std::min(lanes, ids.size() - first);
        std::array<std::size_t, lanes> at{};
        for (std::size_t left = state_.ids.size(); left > 1; left -= left / 2) {
            for (std::size_t lane = 0; lane < count; ++lane) {
                at[lane] += left / 2 * static_cast<std::size_t>(sorted[at[lane] + left / 2 - 1] < ids[first + lane]);
            }
        }
        for (std::size_t lane = 0; lane < count; ++lane) {
            rows[first + lane] =
                sorted[at[lane]] == ids[first + lane] ? state_.rows[at[lane]] : state_.bounds.back() - 1;
        }
    }
}

std::optional<std::vector<std::int64_t>> IdTable::train(std::span<const std::int64_t> ids, std::span<std::int64_t> rows)
{
    if (ids.size() != rows.size()) {
        remap(ids, rows); // Says why, before anything changes.
    }
    ++state_.step;
    history_limit_ = history_limit_.value_or(ids.size() * settings_.eviction_interval * 5 / 4);
    for (const std::int64_t id : ids.first(std::min(ids.size(), *history_limit_ - history_.size()))) {
        history_.push_back({id, 1, state_.step});
    }
    std::optional<Column> reset;
    if (state_.step - last_update_ >= settings_.eviction_interval) {
        reset = update();
        last_update_ = state_.step;
    }
    remap(ids, rows);
    return reset;
}

/// Each id that passes the filter once, by rising id.
std::vector<IdTable::Seen> IdTable::take_history()
{
    std::ranges::sort(history_, {}, &Seen::id);
    std::vector<Seen> distinct;
    for (const Seen& seen : history_) {
        if (distinct.empty() || distinct.back().id != seen.id) {
            distinct.push_back(seen);
        } else {
            distinct.back() = {seen.id, distinct.back().count + 1, std::max(distinct.back().last_step, seen.last_step)};
        }
    }
    const double mean =
        static_cast<double>(history_.size()) / static_cast<double>(std::max<std::size_t>(distinct.size(), 1));
    history_.clear();
    std::erase_if(distinct, [&](const Seen& seen) {
        const auto count = static_cast<double>(seen.count);
        switch (settings_.filter) {
        case IdTableSettings::Filter::Average: return count <= mean;
        case IdTableSettings::Filter::Dynamic: return count <= mean * settings_.multiplier;
        case IdTableSettings::Filter::Probabilistic:
            return std::uniform_real_distribution()(random_) < std::pow(1 - settings_.probability, count);
        default: return false;
        }
    });
    return distinct;
}

std::vector<std::int64_t> IdTable::update()
{
    const std::size_t size = state_.ids.size();
    const auto note = [](IdTableState& state, std::size_t at, std::int64_t count, std::int64_t last_step) {
        if (!state.counts.empty()) {
            state.counts[at] = count;
        }
        if (!state.last_access.empty()) {
            state.last_access[at] = last_step;
        }
    };
    std::vector<Seen> newcomers;
    std::size_t at = 0;
    for (const Seen& seen : take_history()) {
        at = std::lower_bound(state_.ids.begin() + static_cast<std::ptrdiff_t>(at), state_.ids.end(), seen.id) -
             state_.ids.begin();
        if (state_.ids[at] != seen.id) {
            newcomers.push_back(seen);
        } else if (at + 1 < size) {
            const std::int64_t before = state_.counts.empty() ? 0 : state_.counts[at];
            note(state_, at, before + std::min(seen.count, INT64_MAX - std::max<std::int64_t>(before, 0)),
                 seen.last_step);
        }
    }
    note(state_, size - 1, INT64_MAX, state_.step);
    std::ranges::stable_sort(newcomers, std::greater{}, &Seen::count);

    IdTableState offered{.counts = Column(state_.counts.empty() ? 0 : newcomers.size()),
                         .last_access = Column(state_.last_access.empty() ? 0 : newcomers.size()),
                         .step = state_.step};
    std::vector<Ranked> best(newcomers.size());
    for (std::size_t i = 0; i < newcomers.size(); ++i) {
        note(offered, i, newcomers[i].count, newcomers[i].last_step);
        best[i] = {offered.score(i, settings_.decay), size + i};
    }
    std::sort(best.begin(), best.end());
    // Only a position that the best newcomer beats can fall out; the worst of those face the best newcomers in turn.
    std::vector<Ranked> worst;
    for (std::size_t i = 0; !best.empty() && i + 1 < size; ++i) {
        if (const Ranked resident{state_.score(i, settings_.decay), i}; best.front() < resident) {
            worst.push_back(resident);
        }
    }
    const std::size_t most = std::min(worst.size(), best.size());
    const auto is_worse = [](const Ranked& a, const Ranked& b) { return b < a; };
    std::nth_element(worst.begin(), worst.begin() + static_cast<std::ptrdiff_t>(most), worst.end(), is_worse);
    std::sort(worst.begin(), worst.begin() + static_cast<std::ptrdiff_t>(most), is_worse);
    std::size_t admitted = 0;
    while (admitted < most && best[admitted] < worst[admitted]) {
        ++admitted;
    }

    Column reset;
    std::vector<std::size_t> changed;
    for (std::size_t i = 0; i < admitted; ++i) {
        const std::size_t position = changed.emplace_back(worst[admitted - 1 - i].index);
        const Seen& newcomer = newcomers[best[i].index - size];
        state_.ids[position] = newcomer.id;
        note(state_, position, newcomer.count, newcomer.last_step);
        reset.push_back(state_.rows[position]);
    }
    sort_positions(std::move(changed));
    return reset;
}

/// The other positions are in order already, so the changed ones are merged in.
void IdTable::sort_positions(std::vector<std::size_t> changed)
{
    if (changed.empty()) {
        return;
    }
    std::vector<bool> is_changed(state_.ids.size());
    std::ranges::for_each(changed, [&](std::size_t position) { is_changed[position] = true; });
    std::ranges::sort(changed, {}, [&](std::size_t position) { return state_.ids[position]; });
    std::vector<std::size_t> order;
    order.reserve(state_.ids.size());
    auto next = changed.begin();
    for (std::size_t position = 0; position < state_.ids.size(); ++position) {
        if (!is_changed[position]) {
            for (; next != changed.end() && state_.ids[*next] < state_.ids[position]; ++next) {
                order.push_back(*next);
            }
            order.push_back(position);
        }
    }
    Column sorted(order.size());
    for (Column* column : columns_of(state_)) {
        if (!column->empty()) {
            std::ranges::transform(order, sorted.begin(), [&](std::size_t position) { return (*column)[position]; });
            column->swap(sorted);
        }
    }
}

IdTableState join_segments(std::span<const IdTableState> segments)
{
    IdTableState whole{.bounds = {0}};
    for (IdTableState segment : segments) {
        if (segment.bounds.size() != 2 || segment.bounds.front() != whole.bounds.back()) {
            fail(ErrorKind::Usage, "the segment of rank {} does not start at row {}", whole.ranks(),
                 whole.bounds.back());
        }
        whole.bounds.push_back(segment.bounds.back());
        whole.step = std::max(whole.step, segment.step);
        for (std::size_t i = 0; i < columns_of(whole).size(); ++i) {
            std::ranges::copy(*columns_of(segment)[i], std::back_inserter(*columns_of(whole)[i]));
        }
    }
    return whole;
}

} // namespace shardscope
