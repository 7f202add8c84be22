#pragma once

#include "core/inspect/statistics.hpp"
#include "core/view/tree/selection.hpp"
#include "core/view/wording.hpp"

namespace shardscope {

struct RealValues;

/// What reading a checkpoint has shown, for each node of its outline: statistics, and damage.
class Survey {
public:
    /// Knows only what the metadata says. `outline` must outlive this, and be that of each source given below.
    explicit Survey(const Outline& outline, Face face = Face::CommandLine, std::string model = {})
        : outline_(&outline), face_(face), model_(std::move(model))
    {
    }

    /// With the statistics of every tensor. Damage is noted, not thrown, and is added to what was known.
    [[nodiscard]] Survey scanned(const Source& source, const WorkOptions& options = {}) const;
    /// The same, with the real values of quantised weights. Their scales count in no folder.
    [[nodiscard]] Survey scanned(const RealValues& real, const WorkOptions& options = {}) const;
    /// With what check_health finds, in place of the damage that was known.
    [[nodiscard]] Survey verified(const Source& source, const WorkOptions& options = {}) const;

    [[nodiscard]] const Outline& outline() const { return *outline_; }
    /// For whom its sentences are worded.
    [[nodiscard]] Face face() const { return face_; }
    /// One line on the model that the checkpoint holds, or nothing.
    [[nodiscard]] const std::string& model() const { return model_; }
    [[nodiscard]] bool is_scanned() const { return scan_ != nullptr; }

    /// Of all the numbers at or below a node; empty before a scan.
    [[nodiscard]] const Statistics& statistics(NodeId node) const;
    /// How many leaves at or below a node were measured by their real values.
    [[nodiscard]] std::size_t dequantised(NodeId node) const;
    /// A leaf's shards: those with NaN or infinity first, then by magnitude. Of very many, only the first are kept.
    [[nodiscard]] std::span<const ShardStatistics> shards(NodeId node) const;
    /// How many shards the leaf has, kept or not.
    [[nodiscard]] std::size_t shard_count(NodeId node) const;

    /// How many leaves at or below a node are damaged.
    [[nodiscard]] std::size_t damaged(NodeId node) const;
    /// Why a leaf cannot be read, or nothing.
    [[nodiscard]] std::string damage(NodeId node) const;
    /// The reasons that only reading has shown, or confirmed, by position in Checkpoint::leaves.
    [[nodiscard]] const std::map<std::size_t, std::string>& found_damage() const { return damage_; }
    /// Sentences about faults that are tied to no leaf.
    [[nodiscard]] const std::vector<std::string>& file_faults() const { return file_faults_; }

    /// How the last check came out, or nothing before one.
    [[nodiscard]] const std::string& verdict() const { return verdict_; }

    /// Whether the node holds damage, NaN or infinity.
    [[nodiscard]] bool is_alarming(NodeId node) const;

    /// `selection` with every damaged leaf as a Placeholder. Leaves that share a path change together.
    [[nodiscard]] Selection without_damaged(const Selection& selection) const;

private:
    struct Scan;

    void count_damage();

    const Outline* outline_;
    Face face_;
    std::string model_;
    std::shared_ptr<const Scan> scan_;
    /// By position in Checkpoint::leaves.
    std::map<std::size_t, std::string> damage_;
    /// By node; empty until something was read.
    std::vector<std::size_t> damaged_;
    std::vector<std::string> file_faults_;
    std::string verdict_;
};

bool has_non_finite(const Statistics& statistics);
/// The largest absolute value of the finite numbers, or 0 if there is none.
double magnitude(const Statistics& statistics);

} // namespace shardscope
