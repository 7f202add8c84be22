#pragma once

#include "core/view/overview/layer_grid.hpp"
#include "gui/web/server/call.hpp"

#include <cstddef>
#include <memory>

namespace shardscope::web {

/// The cells of the map that a request names by `stack` and `range`.
struct MapCells {
    explicit MapCells(const Call& call)
    {
        const auto stacks = call.session().stacks();
        stack = call.given.position("stack", stacks->size());
        grid = {stacks, &stacks->at(stack)};
        const Fields ends = call.given.object("range");
        const auto corner = [&](const char* row, const char* column) {
            return CellRange::cell(ends.position(row, grid->rows.size()), ends.position(column, grid->columns.size()));
        };
        range = corner("top", "left").joined(corner("bottom", "right"));
    }

    std::size_t stack = 0;
    std::shared_ptr<const LayerGrid> grid;
    CellRange range;
};

} // namespace shardscope::web
