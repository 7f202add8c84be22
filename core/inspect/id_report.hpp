#pragma once

#include "core/formats/source.hpp"
#include "core/state/id_state.hpp"
#include "core/state/id_table_leaves.hpp"

namespace shardscope {

struct IdEntry {
    std::int64_t id = 0;
    int rank = 0;
    std::int64_t row = 0;
    std::optional<std::int64_t> count;
    std::optional<std::int64_t> last_access;
};

/// What a view shows of one id table. For a hashed one, only the first three fields are set.
struct IdReport {
    std::string name;
    /// "LFU", "LRU", "DistanceLFU" or "hashed".
    std::string policy;
    std::int64_t rows = 0;
    std::int64_t step = 0;
    /// If there are any, the fields below are empty.
    std::vector<std::string> faults;
    /// By rank: the ids held, and the room for them.
    std::vector<std::pair<std::int64_t, std::int64_t>> occupancy;
    /// By count, or with LRU by last access.
    std::vector<IdEntry> hottest;
    /// Those with the lowest scores. Each goes once its own rank is full.
    std::vector<IdEntry> next_evicted;
    /// How many ids have a count of at most 1, 2 to 3, 4 to 7 and so on.
    std::vector<std::int64_t> count_histogram;
    /// The id that was asked for, if the table has it, with its embedding's elements as text.
    std::optional<IdEntry> found;
    std::vector<std::string> embedding;
};

struct IdQuery {
    std::size_t listed = 5;
    std::optional<std::int64_t> id;
    /// To check the routing too.
    std::optional<std::int64_t> hash_size;
};

/// Reads the table's index. Throws as read_id_table does.
IdReport report_on(const Source& source, const IdTableLeaves& table, const IdQuery& query);

/// The lines of all the tables as one text, for an id and a hash size as typed; either may be empty. Throws Usage.
std::string describe_id_tables(const Source& source, std::string_view id, std::string_view hash_size);

/// Printable lines, for a terminal or a pane with a fixed-width font.
std::vector<std::string> lines_of(const IdReport& report, const IdQuery& query);

} // namespace shardscope
