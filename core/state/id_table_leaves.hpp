#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope {

/// TorchRec's names, each after a table's path.
namespace id_key {
inline constexpr std::string_view ids = "_mch_sorted_raw_ids";
inline constexpr std::string_view rows = "_mch_remapped_ids_mapping";
inline constexpr std::string_view counts = "_mch_counts";
inline constexpr std::string_view last_access = "_mch_last_access_iter";
inline constexpr std::string_view bounds = "_output_segments_tensor";
inline constexpr std::string_view step = "_current_iter_tensor";
inline constexpr std::string_view hashed_ids = "_hash_zch_identities";
inline constexpr std::string_view hashed_expiry = "_hash_zch_metadata";
} // namespace id_key

/// Unsupported, and kept only for programs that name them: no source sets these hints, and no plan reads them.
namespace id_hint {
inline constexpr const char* ranks = "id_table.ranks";
inline constexpr const char* conflict = "id_table.conflict";
inline constexpr const char* notes = "id_table.notes";
} // namespace id_hint

/// The positions of one id table's leaves in a checkpoint.
struct IdTableLeaves {
    std::string name;
    /// The hashed variant, in which a row's place follows from its id.
    bool is_hashed = false;
    std::size_t ids = 0;
    std::optional<std::size_t> rows;
    std::optional<std::size_t> counts;
    std::optional<std::size_t> last_access;
    std::optional<std::size_t> bounds;
    std::optional<std::size_t> step;
    /// The embedding first, and then the other tensors with a row for each of its rows.
    std::vector<std::size_t> by_row;

    /// All that are cut with the table: not the bounds or the step.
    [[nodiscard]] std::vector<std::size_t> sharded() const;
};

/// TorchRec does not save its `input_hash_size`, but a trainer may: under that name in the checkpoint's metadata, or as
/// a value beside the table's ids.
std::optional<std::int64_t> stored_hash_size(const Checkpoint& checkpoint, const IdTableLeaves& table);

/// By their names, in any format. Per-rank leaves are no part of one until they are merged.
std::vector<IdTableLeaves> find_id_tables(const Checkpoint& checkpoint);

} // namespace shardscope
