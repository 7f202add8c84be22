#include "core/view/overview/layer_map.hpp"

#include "core/model/text.hpp"
#include "core/view/tree/survey_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace shardscope {
namespace {

using Need = LayerMap::Need;
using RankSpan = std::pair<int, int>;

RankSpan span_of_ranks(const Leaf& leaf, int ranks)
{
    const Layout& layout = *leaf.layout;
    if (leaf.rank) {
        return {*leaf.rank, *leaf.rank};
    }
    if (layout.is_listed()) {
        const auto [first, last] = std::ranges::minmax_element(layout.listed, {}, &Shard::rank);
        return {first->rank, last->rank};
    }
    return layout.ranks.empty() ? RankSpan(0, ranks - 1) : RankSpan(layout.ranks.front(), layout.ranks.back());
}

/// For each node, the ranks that hold what the plan makes of it.
std::vector<RankSpan> ranks_by_node(const PlanPreview& preview, std::size_t nodes)
{
    std::vector<RankSpan> spans(nodes, {CellSum().first_rank, CellSum().last_rank});
    const Plan& plan = preview.plan();
    for (std::size_t entry = 0; entry < plan.entries.size(); ++entry) {
        if (const auto& target = plan.entries[entry].target; target && plan.target.leaves[*target].has_data()) {
            const auto [first, last] = span_of_ranks(plan.target.leaves[*target], plan.target.mesh.ranks());
            RankSpan& span = spans[preview.nodes[entry]];
            span = {std::min(span.first, first), std::max(span.second, last)};
        }
    }
    return spans;
}

std::string ranks_text(const CellSum& sum)
{
    return sum.first_rank == sum.last_rank ? fmt::format("rank {}", sum.first_rank)
                                           : fmt::format("ranks {}–{}", sum.first_rank, sum.last_rank);
}

/// What a cell shows: a number on the ramp, or else a swatch, whose detail is the cell's text.
struct Reading {
    std::optional<double> number;
    Swatch swatch;
};

Reading on_ramp(double number, const char* if_zero)
{
    if (std::isinf(number)) {
        return {{}, {warning_shade, "infinite", "∞"}};
    }
    return number > 0 ? Reading{number, {}} : Reading{{}, {quiet_shade, if_zero, ""}};
}

Reading read_health(const CellSum& sum, const Reading& if_sound)
{
    if (has_non_finite(sum.statistics)) {
        return {{}, {bad_shade, "NaN or infinity", sum.statistics.nans() > 0 ? "NaN" : "Inf"}};
    }
    if (sum.damaged > 0) {
        return {{}, {warning_shade, "unreadable", "unreadable"}};
    }
    return sum.statistics.count() == 0 ? Reading{{}, {quiet_shade, "not read", ""}} : if_sound;
}

Reading read_change(const ChangeSum& change)
{
    if (change.not_finite > 0) {
        return {{}, {bad_shade, "NaN or infinity", "NaN"}};
    }
    if (const auto norm = change.relative_norm()) {
        return on_ramp(*norm, "same");
    }
    if (change.differing > 0) {
        return {{}, {warning_shade, "differs otherwise", "differs"}};
    }
    return {{}, change.leaves > 0 ? Swatch{quiet_shade, "same", "same"} : Swatch{quiet_shade, "not compared", ""}};
}

Reading read_cell(const CellSum& sum, MapMeasure measure, int ranks)
{
    static const std::array<Swatch, 3> ticks{
        {{quiet_shade, "Placeholder", ""}, {ramp_shade(0.3), "partly restored", ""}, {plain_shade, "restored", ""}}};
    switch (measure) {
    case MapMeasure::Size: return on_ramp(static_cast<double>(sum.size_bytes), "no data");
    case MapMeasure::Selection: return {{}, ticks.at(static_cast<std::size_t>(sum.tick()))};
    case MapMeasure::Norm: return read_health(sum, on_ramp(sum.statistics.norm(), "all zero"));
    case MapMeasure::NonFinite: return read_health(sum, {{}, {{0xc5e5cf, 0x2f5a40}, "finite", ""}});
    case MapMeasure::Difference: return read_change(sum.change);
    case MapMeasure::Rank: break;
    }
    if (sum.last_rank < 0) {
        return {{}, {quiet_shade, "on no rank", ""}};
    }
    const bool is_everywhere = ranks > 1 && sum.last_rank - sum.first_rank + 1 == ranks;
    return {{}, {is_everywhere ? unknown_shade : rank_shade(sum.first_rank, ranks), ranks_text(sum), ranks_text(sum)}};
}

std::string number_text(double number, MapMeasure measure)
{
    return measure == MapMeasure::Size ? format_bytes(static_cast<std::uint64_t>(std::round(number)))
                                       : fmt::format("{:.3g}", number);
}

using CellNumbers = std::vector<std::pair<LayerMap::Cell*, double>>;

/// Sizes are in proportion, and pale since they are no finding. Other ramps are logarithmic, and span at least a factor
/// of 2, so that noise does not look like a finding either.
void colour_numbers(LayerMap& map, const CellNumbers& numbers)
{
    std::set<double> marks;
    for (const auto& [cell, number] : numbers) {
        marks.insert(number);
    }
    const double least = *marks.begin();
    const double most = *marks.rbegin();
    const double middle = (std::log(least) + std::log(most)) / 2;
    const double span = std::log(most) - std::log(least);
    const bool is_size = map.measure == MapMeasure::Size;
    const auto shade_of = [&](double number) {
        return ramp_shade(is_size ? 0.55 * number / most
                                  : 0.5 + ((std::log(number) - middle) / std::max(span, std::log(2.0))));
    };
    for (const auto& [cell, number] : numbers) {
        cell->fill = shade_of(number);
        cell->text = number_text(number, map.measure);
    }
    if (constexpr std::array alongs{0.0, 0.25, 0.5, 0.75, 1.0}; marks.size() > alongs.size()) {
        marks.clear();
        for (const double along : alongs) {
            marks.insert(is_size ? std::lerp(least, most, along) : std::exp(middle + ((along - 0.5) * span)));
        }
    }
    for (const double number : marks) {
        if (std::string label = number_text(number, map.measure);
            map.legend.empty() || map.legend.back().label != label) {
            map.legend.push_back({shade_of(number), std::move(label), ""});
        }
    }
}

void colour_cells(LayerMap& map, int ranks)
{
    CellNumbers numbers;
    std::map<std::string, Shade, decltype(&natural_less)> kinds(&natural_less);
    for (LayerMap::Cell& cell : map.cells) {
        if (cell.sum.leaves == 0) {
            continue;
        }
        Reading reading = read_cell(cell.sum, map.measure, ranks);
        if (reading.number) {
            numbers.emplace_back(&cell, *reading.number);
        } else {
            cell.fill = reading.swatch.shade;
            cell.text = std::move(reading.swatch.detail);
            kinds.try_emplace(reading.swatch.label, cell.fill);
        }
    }
    if (!numbers.empty()) {
        colour_numbers(map, numbers);
    }
    constexpr std::size_t most_swatches = 8;
    for (const auto& [label, shade] : kinds) {
        if (map.legend.size() == most_swatches) {
            map.legend.push_back({quiet_shade, "and others", ""});
            break;
        }
        map.legend.push_back({shade, label, ""});
    }
}

Need need_of(MapMeasure measure, const MapFacts& facts, int ranks)
{
    switch (measure) {
    case MapMeasure::Norm:
    case MapMeasure::NonFinite: return facts.survey->is_scanned() ? Need::Nothing : Need::Scan;
    case MapMeasure::Difference: return facts.changes ? Need::Nothing : Need::Comparison;
    case MapMeasure::Rank: return ranks > 1 ? Need::Nothing : Need::Plan;
    default: return Need::Nothing;
    }
}

} // namespace

void CellSum::merge(const CellSum& other)
{
    leaves += other.leaves;
    placeholders += other.placeholders;
    damaged += other.damaged;
    size_bytes += other.size_bytes;
    statistics.merge(other.statistics);
    change.merge(other.change);
    first_rank = std::min(first_rank, other.first_rank);
    last_rank = std::max(last_rank, other.last_rank);
}

Tick CellSum::tick() const
{
    return placeholders == 0 ? Tick::Restored : placeholders == leaves ? Tick::Placeholder : Tick::Mixed;
}

LayerMap::LayerMap(std::shared_ptr<const LayerGrid> shown, MapMeasure by, const MapFacts& facts)
    : grid(std::move(shown)), measure(by), cells(grid->cells.size())
{
    const Survey& survey = *facts.survey;
    const bool has_ranks = measure == MapMeasure::Rank && facts.preview;
    const int ranks = has_ranks ? facts.preview->plan().target.mesh.ranks() : 0;
    const auto spans = has_ranks ? ranks_by_node(*facts.preview, survey.outline().size()) : std::vector<RankSpan>();
    for (std::size_t cell = 0; cell < cells.size(); ++cell) {
        for (const NodeId node : grid->cells[cell]) {
            CellSum own{1,
                        facts.selection->placeholders(node),
                        survey.damaged(node),
                        survey.outline()[node].size_bytes,
                        survey.statistics(node),
                        facts.changes ? (*facts.changes)[node] : ChangeSum()};
            if (has_ranks) {
                own.first_rank = spans[node].first;
                own.last_rank = spans[node].second;
            }
            cells[cell].sum.merge(own);
        }
    }
    for (std::size_t row = 0; row < grid->rows.size(); ++row) {
        row_ticks.push_back(sum_of(grid->row(row)).tick());
    }
    for (std::size_t column = 0; column < grid->columns.size(); ++column) {
        column_ticks.push_back(sum_of(grid->column(column)).tick());
    }
    colour_cells(*this, ranks);

    constexpr auto advice = std::to_array<std::pair<const char*, const char*>>({
        {"", "Click a cell to find it in the tree. Untick a row, a column or a dragged range."},
        {"Scan", "A scan reads every tensor once, and then colours this map."},
        {"Compare…", "Compare with another checkpoint to see what changed."},
        {"Plan…", "Plan for several ranks to see which will hold each part."},
    });
    need = need_of(measure, facts, ranks);
    remedy = advice.at(static_cast<std::size_t>(need)).first;
    hint = need == Need::Nothing && !grid->note.empty() ? grid->note : advice.at(static_cast<std::size_t>(need)).second;
}

CellSum LayerMap::sum_of(const CellRange& range) const
{
    CellSum sum;
    for (std::size_t row = range.top; row <= range.bottom; ++row) {
        for (std::size_t column = range.left; column <= range.right; ++column) {
            sum.merge(at(row, column).sum);
        }
    }
    return sum;
}

std::string LayerMap::describe(const CellRange& range) const
{
    const CellSum sum = sum_of(range);
    if (sum.leaves == 0) {
        return grid->name_of(range) + ": none";
    }
    const auto change = sum.change.relative_norm();
    std::vector<std::string> facts{format_bytes(sum.size_bytes) +
                                       (sum.leaves > 1 ? " in " + count_of(sum.leaves, "leaf", "leaves") : ""),
                                   sum.placeholders > 0 ? count_of(sum.placeholders, "Placeholder") : "",
                                   sum.damaged > 0 ? count_of(sum.damaged, "unreadable", "unreadable") : "",
                                   sum.statistics.norm() >= 0 ? fmt::format("norm {:.4g}", sum.statistics.norm()) : "",
                                   describe_non_finite(sum.statistics),
                                   change ? fmt::format("relative change {:.3g}", *change) : "",
                                   sum.last_rank >= 0 ? "on " + ranks_text(sum) : ""};
    std::erase(facts, "");
    return grid->name_of(range) + ": " + join(facts, " · ");
}

} // namespace shardscope
