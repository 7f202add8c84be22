#pragma once

#include "core/plan/plan.hpp"
#include "core/run/engine/origin_reader.hpp"
#include "core/run/engine/owed_checks.hpp"

namespace shardscope {

/// For each saved leaf that `pieces` read within `region`, whether they take only a part of it.
std::map<LeafRef, bool> origins_of(std::span<const Source* const> sources, std::span<const Piece> pieces,
                                   const std::optional<Box>& region);

/// How many of the walks to come take a part of each saved tensor, such as one layer of a stack.
class PartUses {
public:
    /// Counts one LeafWalk.
    void add(std::span<const Source* const> sources, std::span<const Piece> pieces,
             const std::optional<Box>& region = {});

    /// At least 1.
    [[nodiscard]] std::size_t of(LeafRef leaf) const;

private:
    std::map<LeafRef, std::size_t> walks_;
};

/// The readers of saved tensors that are taken in parts. With one reader for all the parts, a checksum over the whole
/// is made from what they read anyway, and one spilled copy feeds them all. Safe from any thread.
class SharedReaders {
public:
    /// With `owed`, the checks of chunks that are read in part are left there. Both must outlive this.
    SharedReaders(const PartUses& uses, OwedChecks* owed) : uses_(uses), owed_(owed) {}

    std::shared_ptr<OriginReader> take(const Source& source, LeafRef leaf);

    /// After reading with what take() gave. The last of its walks finishes it.
    void give_back(LeafRef leaf, const std::shared_ptr<OriginReader>& reader);

    /// Finishes those that fewer walks have taken than were counted. Until then, not all that was read is checked.
    void finish(Workers& workers);

private:
    struct Shared {
        std::shared_ptr<OriginReader> reader;
        std::size_t taken = 0;
        std::size_t given_back = 0;
    };

    void conclude(LeafRef leaf, const OriginReader& reader) const;

    const PartUses& uses_;
    OwedChecks* owed_;
    std::mutex mutex_;
    std::map<LeafRef, Shared> readers_;
};

} // namespace shardscope
