#pragma once

#include "core/formats/source.hpp"
#include "core/inspect/difference_kernel.hpp"
#include "core/plan/plan.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

enum class Change : std::uint8_t { Same, Added, Removed, Retyped, Reshaped, Changed, Unreadable };

/// "same", "added", ...
std::string_view name_of(Change change);

struct LeafDiff {
    Change change = Change::Same;
    /// Positions in the leaves of A and of B.
    std::optional<std::size_t> a;
    std::optional<std::size_t> b;
    /// Set if elements were compared, which they are also when only the dtype differs.
    std::optional<ElementErrors> errors;
    /// Why it is Unreadable.
    std::string damage;
    /// ‖a - b‖ over the finite pairs, divided by ‖b‖ over B's finite numbers, to ten digits. Infinite if those are all
    /// zero. Set for tensors that have ElementErrors::absolute.
    std::optional<double> relative_norm;

    /// The two sides of `relative_norm`, which are what can be summed over several tensors.
    struct Norms {
        double difference = 0;
        double b = 0;
    };
    /// Set with `relative_norm`, and for equal tensors too if DiffOptions::all_norms asks.
    std::optional<Norms> norms;
};

struct DiffOptions {
    Tolerance tolerance;
    /// Compare kinds, dtypes and shapes alone.
    bool structure_only = false;
    /// If not empty, only the leaves that match.
    std::vector<std::string> patterns;
    /// If set, A stands for what this recipe would make of it.
    std::optional<Recipe> recipe;
    /// What the caller has to say of the two sources. Diff::notices starts with these.
    std::vector<Notice> notices;
    /// Measure LeafDiff::norms of equal tensors too, which is slower.
    bool all_norms = false;
};

/// Two checkpoints, aligned and compared. Leaves pair by path, and the rest by their paths with `.` for `/`, as a flat
/// format would have them. A Placeholder counts as absent, and layouts do not count.
class Diff {
public:
    /// Damage is reported, not thrown. Throws Usage for a pattern that matches in neither, and as make_plan does.
    Diff(SourcePtr a, SourcePtr b, const DiffOptions& options = {}, const WorkOptions& work = {});

    /// After the recipe, if there is one.
    [[nodiscard]] const Checkpoint& a() const { return plan_ ? plan_->target : sources_.front()->checkpoint(); }
    [[nodiscard]] const Checkpoint& b() const { return sources_.back()->checkpoint(); }
    [[nodiscard]] bool structure_only() const { return structure_only_; }

    /// In A's order, and then what only B has.
    [[nodiscard]] const std::vector<LeafDiff>& leaves() const { return leaves_; }
    /// A's leaf, or else B's.
    [[nodiscard]] const Leaf& leaf_of(const LeafDiff& row) const
    {
        return row.a ? a().leaves[*row.a] : b().leaves[*row.b];
    }
    [[nodiscard]] std::size_t count(Change change) const;
    /// Whether no leaf differs, and the comparison is conclusive.
    [[nodiscard]] bool is_same() const { return is_conclusive_ && count(Change::Same) == leaves_.size(); }
    /// False if there were only Placeholders to compare, or if the whole of two checkpoints was to be compared and a
    /// reader left part of one out.
    [[nodiscard]] bool is_conclusive() const { return is_conclusive_; }
    /// What was not looked into: the warnings of the sources, Placeholders and opaque leaves.
    [[nodiscard]] const std::vector<Notice>& notices() const { return notices_; }

    /// A checkpoint of one float64 tensor, B - A in B's layout, worked out as it is read. Null unless the row pairs
    /// tensors of one shape.
    [[nodiscard]] SourcePtr difference(const LeafDiff& row) const;

private:
    void note_unexamined(const DiffOptions& options);
    void classify(LeafDiff& row) const;
    void compare_data(const DiffOptions& options, const WorkOptions& work);
    [[nodiscard]] bool pairs_data(const LeafDiff& row) const;
    [[nodiscard]] std::vector<Piece> pieces_of(std::size_t leaf_of_a) const;

    /// Those of the plan, or A alone, and then B.
    std::vector<SourcePtr> sources_;
    std::optional<Plan> plan_;
    /// For each leaf of the plan's target.
    std::vector<std::size_t> entries_;
    bool structure_only_;
    std::vector<LeafDiff> leaves_;
    std::vector<Notice> notices_;
    bool is_conclusive_ = true;
};

} // namespace shardscope
