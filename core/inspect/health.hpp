#pragma once

#include "core/inspect/non_finite.hpp"
#include "core/plan/recipe.hpp"
#include "core/run/scan.hpp"

/// Whether a checkpoint can be relied on, in the words that every front end shows.
namespace shardscope {

/// One bad file, or one fault of no single file, with the leaves that it harms.
struct Fault {
    /// Empty if no one file is at fault.
    std::string file;
    /// What is wrong with the first of the leaves.
    std::string sentence;
    /// Rising positions in Checkpoint::leaves. Empty if it harms none.
    std::vector<std::size_t> leaves;
    Cause cause = Cause::None;
};

struct HealthChecks {
    /// Looks for NaN and infinity too, in the same pass.
    bool finite = false;
    /// As in VerifyScope. No values are then seen.
    bool metadata_only = false;
};

struct Health {
    HealthChecks checks;
    VerifyReport report;
    /// The report's findings, each file once.
    std::vector<Fault> faults;
    /// Of the undamaged leaves, in their order.
    std::vector<NonFinite> non_finite;

    [[nodiscard]] bool is_sound() const { return faults.empty() && non_finite.empty(); }
    /// Whether all that is wrong is that some leaves use a feature that the library lacks.
    [[nodiscard]] bool is_only_unsupported() const;
};

/// Damage is reported, not thrown.
Health check_health(const Source& source, const WorkOptions& options = {}, const HealthChecks& checks = {});

std::vector<Fault> faults_of(const Checkpoint& checkpoint, const VerifyReport& report);

/// Reads and checks everything. Rising positions in Checkpoint::leaves.
std::vector<std::size_t> damaged_leaves(const Source& source, const WorkOptions& options = {});
std::vector<std::size_t> damaged_leaves(const VerifyReport& report);

/// Skip marks for just those leaves. Marks go by path, so per-rank state is skipped on all its ranks.
std::vector<Mark> skip_marks(const Checkpoint& checkpoint, std::span<const std::size_t> leaves);

/// "Affects 12 leaves: 'a', 'b', 'c', 'd', 'e' and 7 more."
std::string describe_harm(const Checkpoint& checkpoint, const Fault& fault);

/// "Intact: …", "Readable: …", "Damaged: …", "Not checked: …" or "Not finite: …"
std::string summarize(const Checkpoint& checkpoint, const Health& health);

/// What checksums leave unguarded in this checkpoint; empty if they cover all of it.
std::string checksum_caveat(const Checkpoint& checkpoint);

/// The whole report as safe plain text: the faults, the tensors that are not finite, the summary and the caveat.
std::vector<std::string> health_lines(const Checkpoint& checkpoint, const Health& health);

} // namespace shardscope
