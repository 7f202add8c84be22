#pragma once

#include "core/run/compute/workbench.hpp"

namespace shardscope::compute {

/// `tree` as a source whose tensors are worked out as they are read. Its Checkpoint::computed is the table's record,
/// without the tensors that nothing needs.
SourcePtr source_of(Table table, Tree tree);

} // namespace shardscope::compute
