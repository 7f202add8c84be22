#pragma once

#include "core/model/checkpoint.hpp"

namespace shardscope {

enum class Verdict : std::uint8_t { Load, Placeholder, Missing, Unused, Conflict };

std::string_view name_of(Verdict verdict);

/// A leaf of one of a plan's sources, by position.
struct LeafRef {
    std::size_t source = 0;
    std::size_t leaf = 0;

    auto operator<=>(const LeafRef&) const = default;
};

/// A box of a source leaf, and the box of the target leaf that it becomes.
struct Piece {
    LeafRef origin;
    Box from;
    Box to;

    bool operator==(const Piece&) const = default;
};

struct ByteCounts {
    std::uint64_t read = 0;
    std::uint64_t written = 0;
    std::uint64_t skipped = 0;

    bool operator==(const ByteCounts&) const = default;
};

/// What happens to one path.
struct PlanEntry {
    std::string path;
    Verdict verdict = Verdict::Load;
    /// The saved leaf that it stands for.
    std::optional<LeafRef> origin;
    /// Position in Plan::target.leaves.
    std::optional<std::size_t> target;
    /// What a loaded leaf with data is made of.
    std::vector<Piece> pieces;
    /// Why the target has its layout, in a few words.
    std::string reason;
    ByteCounts bytes;
};

/// Something that stops a plan from running.
struct Problem {
    enum class Kind : std::uint8_t { Conflict, Damage };

    Kind kind = Kind::Conflict;
    /// The leaf that it is about, if there is one.
    std::optional<std::string> path;
    std::string message;
};

struct PlanSource {
    std::string location;
    std::string fingerprint;
};

/// Everything that a job will do, as plain data made from metadata alone.
struct Plan {
    std::vector<PlanSource> sources;
    /// The checkpoint that the job writes.
    Checkpoint target;
    std::vector<PlanEntry> entries;
    std::vector<Problem> problems;
    /// Sentences about what the job does that a person may not expect. They do not stop it.
    std::vector<std::string> warnings;
    ByteCounts totals;

    [[nodiscard]] std::size_t count(Verdict verdict) const;
};

/// "Restores 201 of 603 leaves · reads 4.4 GiB · skips 8.8 GiB"
std::string summarize(const Plan& plan);

/// Throws the first problem, with a count of the others: Corrupt for damage, else Conflict.
void require_no_problems(const Plan& plan);

} // namespace shardscope
