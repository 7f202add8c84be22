#pragma once

#include "core/state/id_state.hpp"

#include <random>
#include <span>

namespace shardscope {

struct IdTableSettings {
    enum class Policy : std::uint8_t { Lfu, Lru, DistanceLfu };

    /// Which of an interval's ids count at all.
    enum class Filter : std::uint8_t {
        None,
        Average,       ///< Those seen more often than the mean.
        Dynamic,       ///< Those seen more often than the mean times `multiplier`.
        Probabilistic, ///< Each with the chance 1 - (1 - `probability`)^count.
    };

    Policy policy = Policy::Lfu;
    /// Training steps between updates.
    std::int64_t eviction_interval = 1;
    float decay = 1;
    Filter filter = Filter::None;
    double multiplier = 10;
    double probability = 0.01;
    std::uint64_t seed = 0;
};

/// One rank's segment of an id table. It does what TorchRec's MCHManagedCollisionModule does, step for step.
class IdTable {
public:
    /// A fresh one that owns the rows from `first_row` on. Throws Usage.
    IdTable(IdTableSettings settings, std::int64_t size, std::int64_t first_row = 0);

    /// Resumes `rank`'s segment of a saved table. As in TorchRec, ids that were waiting for an update are lost.
    /// Throws Usage if the statistics are not the policy's, and Corrupt for a table that is not sound.
    static IdTable resume(IdTableSettings settings, const IdTableState& saved, int rank = 0);

    /// Gives each id its row, or the fallback row. The spans are equally long.
    void remap(std::span<const std::int64_t> ids, std::span<std::int64_t> rows) const;

    /// A training step: notes the ids, updates the table if that is due, and then remaps. After an update it gives
    /// the rows that went to new ids, whose embeddings and optimizer state the caller should reset.
    std::optional<std::vector<std::int64_t>> train(std::span<const std::int64_t> ids, std::span<std::int64_t> rows);

    [[nodiscard]] const IdTableState& state() const { return state_; }

private:
    struct Seen {
        std::int64_t id;
        std::int64_t count;
        std::int64_t last_step;
    };

    std::vector<Seen> take_history();
    std::vector<std::int64_t> update();
    void sort_positions(std::vector<std::size_t> changed);

    IdTableSettings settings_;
    IdTableState state_;
    std::vector<Seen> history_;
    /// Set by the first batch.
    std::optional<std::size_t> history_limit_;
    std::int64_t last_update_ = 0;
    std::mt19937_64 random_;
};

/// The whole table, from the states of its ranks' segments in order. Throws Usage unless they follow each other.
IdTableState join_segments(std::span<const IdTableState> segments);

} // namespace shardscope
