#pragma once

#include "core/cli/output/folding.hpp"
#include "core/cli/output/output.hpp"
#include "core/inspect/statistics.hpp"

#include <array>
#include <span>
#include <string_view>

namespace shardscope::cli {

struct Measure {
    std::string_view key;
    std::string_view title;
    double (*of)(const Statistics&);
    bool is_count = false;
};

inline constexpr std::array measures{
    Measure{"min", "Min", [](const Statistics& s) { return s.minimum(); }},
    Measure{"max", "Max", [](const Statistics& s) { return s.maximum(); }},
    Measure{"mean", "Mean", [](const Statistics& s) { return s.mean(); }},
    Measure{"std", "Deviation", [](const Statistics& s) { return s.deviation(); }},
    Measure{"norm", "Norm", [](const Statistics& s) { return s.norm(); }},
    Measure{"zeros", "Zeros", [](const Statistics& s) { return static_cast<double>(s.zeros()); }, true},
    Measure{"nans", "NaN", [](const Statistics& s) { return static_cast<double>(s.nans()); }, true},
    Measure{"infs", "Infinite", [](const Statistics& s) { return static_cast<double>(s.infinities()); }, true},
};

/// A folded row has the figures of all its tensors taken together. Shards are listed only with Folding::all.
void print_statistics_text(Output& out, const Checkpoint& checkpoint, std::span<const LeafStatistics> results,
                           const Statistics& total, const Folding& folding);

} // namespace shardscope::cli
