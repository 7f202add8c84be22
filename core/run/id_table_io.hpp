#pragma once

#include "core/formats/memory_source.hpp"
#include "core/state/id_state.hpp"
#include "core/state/id_table_leaves.hpp"

namespace shardscope {

/// Reads a table's index, but not its embedding, and does not check it. Throws Corrupt for a table that lacks a
/// tensor or has one of the wrong type, and as Source::read does.
IdTableState read_id_table(const Source& source, const IdTableLeaves& table);

/// A whole table's index as TorchRec's tensors, ready to be added to a checkpoint.
class IdTableTensors {
public:
    explicit IdTableTensors(IdTableState table);

    /// Under `module`, as in "model/sparse.", where TorchRec would have a table of that name. The embedding belongs at
    /// `module` + "_embedding_module.embeddings.NAME.weight". This must outlive what the builder builds.
    void add_to(CheckpointBuilder& builder, std::string_view module, std::string_view name,
                const LayoutPtr& by_rows) const;

private:
    IdTableState table_;
};

/// A sentence for each fault of each id table that can be read.
std::vector<std::pair<std::size_t, std::string>> id_table_faults(const Source& source);

} // namespace shardscope
