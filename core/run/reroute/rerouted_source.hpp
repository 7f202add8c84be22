#pragma once

#include "core/formats/source.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

/// `source` with the id tables whose hash size the recipe gives, or the checkpoint stores, rebuilt for `ranks`, so that
/// a plan can then cut them by rows. Reads their indexes, and proves each rebuilding; embedding rows are gathered only
/// when they are read. What stops a table, or happens to it, is recorded in Checkpoint::rerouted. The leaves keep their
/// positions.
SourcePtr with_id_tables_rerouted(const SourcePtr& source, const Recipe& recipe, int ranks);

} // namespace shardscope
