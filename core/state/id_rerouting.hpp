#pragma once

#include "core/state/id_state.hpp"

namespace shardscope {

/// An id table rebuilt for another number of ranks.
struct Rerouting {
    IdTableState table;
    /// For each new row the old one that it copies, or -1 for zeros. Within a segment the rows that hold ids keep
    /// their old order, so that they can be gathered in one pass.
    std::vector<std::int64_t> old_rows;
    /// By new rank: the ids that it had no room for, those with the lowest scores.
    std::vector<std::vector<std::int64_t>> evicted;
};

/// How many of a sound table's ids each of `ranks` would be sent.
std::vector<std::int64_t> ids_by_rank(const IdTableState& table, std::int64_t hash_size, int ranks);

/// The bounds of `size` rows on `ranks`, cut as TorchRec cuts them.
std::vector<std::int64_t> segment_bounds(std::int64_t size, int ranks);

/// The old rank whose fallback row a new one copies, as fallback rows have no exact successor.
int fallback_donor(int new_rank, int new_ranks, int old_ranks);

/// Routes each id of a sound table again, into `size` rows. Free rows copy old free ones while those last.
Rerouting reroute(const IdTableState& table, std::int64_t hash_size, int ranks, std::int64_t size);

/// The proof, which shares nothing with reroute but the routing rule: the new table is sound, and each old id is either
/// listed as evicted or reaches a copy of its old row with its old statistics. Gives what is wrong, if anything.
std::optional<std::string> rerouting_fault(const IdTableState& old_table, const Rerouting& rerouting,
                                           std::int64_t hash_size);

} // namespace shardscope
