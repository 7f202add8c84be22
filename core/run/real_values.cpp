#include "core/run/real_values.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/model/text.hpp"
#include "core/run/compute/computed_source.hpp"
#include "core/run/compute/dequantising.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {

RealValues real_values_of(const SourcePtr& saved, DType dtype, const Shape& block)
{
    compute::Table table;
    compute::Tree tree = table.add_input(saved);
    const std::size_t quantised = compute::dequantise(table, tree, dtype, block);
    RealValues real{.source = saved,
                    .positions = std::vector<std::optional<std::size_t>>(saved->checkpoint().leaves.size())};
    std::vector<Message> conflicts;
    for (const compute::Slot& slot : tree.slots) {
        real.positions[slot.result.opened.value()] = real.changes.size();
        real.changes.push_back(join(slot.result.changes, "; "));
        if (!slot.result.conflict.empty()) {
            conflicts.push_back(slot.result.conflict);
        }
    }
    if (quantised > conflicts.size()) {
        real.notices.push_back(
            {Notice::Level::Note, say("Showing the real values of {}, as {}, in place of their codes and scales",
                                      count_of(quantised - conflicts.size(), "quantised weight"), name_of(dtype))});
        real.source = as_if_saved(compute::source_of(std::move(table), std::move(tree)));
    }
    if (!conflicts.empty()) {
        real.notices.push_back(
            {Notice::Level::Warning,
             say("Showing {} as saved: {}", count_of(conflicts.size(), "quantised weight"), conflicts.front())});
    }
    return real;
}

} // namespace shardscope
