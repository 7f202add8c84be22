#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

/// TorchRec's zero-collision hashing: each frequent raw id has a row of an embedding table to itself.
namespace shardscope {

/// The id of a position that holds none.
inline constexpr std::int64_t free_id = INT64_MAX;

/// What a checkpoint holds of an id table, or of some of its segments.
struct IdTableState {
    /// Where each rank's segment starts, and then the end. A segment's last row is the fallback for unknown ids.
    std::vector<std::int64_t> bounds;
    /// By position, rising within each segment.
    std::vector<std::int64_t> ids;
    /// By position: a permutation of each segment's rows.
    std::vector<std::int64_t> rows;
    /// By position. LFU has the first, LRU the second and DistanceLFU both; the other is empty.
    std::vector<std::int64_t> counts;
    std::vector<std::int64_t> last_access;
    std::int64_t step = 0;

    [[nodiscard]] int ranks() const { return static_cast<int>(bounds.size()) - 1; }

    /// What eviction orders by: the lowest goes first. The ratios are float32, as in TorchRec.
    [[nodiscard]] long double score(std::size_t position, float decay = 1) const;

    bool operator==(const IdTableState&) const = default;
};

/// The rank that TorchRec sends `id` to, given its `input_hash_size`.
int rank_of_id(std::int64_t id, std::int64_t hash_size, int ranks);

/// One sentence for each kind of fault in a whole table: its bounds, the order and uniqueness of its ids, the
/// permutation of its rows, its fallback positions and, given `hash_size`, its routing.
std::vector<std::string> integrity_faults(const IdTableState& table, std::optional<std::int64_t> hash_size = {});

struct IdPlace {
    int rank = 0;
    std::size_t position = 0;
};

/// Where a whole, sound table holds `id`.
std::optional<IdPlace> find_id(const IdTableState& table, std::int64_t id);

} // namespace shardscope
