#pragma once

#include "core/plan/checker.hpp"
#include "core/plan/resolve/resolve.hpp"

#include <set>

namespace shardscope {

/// Drafts that are only read from now on. Most differ from their saved leaf in no more than path, dtype and layout, and
/// those are kept in a tenth of the memory.
class PackedDrafts {
public:
    explicit PackedDrafts(std::vector<Draft> drafts);

    [[nodiscard]] std::size_t size() const { return items_.size(); }
    /// The draft as it was given.
    [[nodiscard]] Draft operator[](std::size_t position) const;

private:
    struct Names {
        std::string path;
        std::optional<std::string> flat_path;
        const Edit* named_by;
    };
    struct Item {
        /// If set, the other members are unused.
        std::unique_ptr<const Draft> whole;
        /// Null if it has only its saved path.
        std::unique_ptr<const Names> names;
        const Leaf* saved = nullptr;
        LeafRef origin;
        LayoutPtr layout;
        const std::string* reason = nullptr;
        Verdict verdict = Verdict::Load;
        LeafKind kind = LeafKind::Tensor;
        DType dtype = DType::Float32;
        bool has_cast_rule = false;
        bool is_omitted = false;
    };

    std::vector<Item> items_;
    std::set<std::string> reasons_;
};

/// A Resolution that is small enough to be held beside its plan, so that a recipe is resolved once for both the planner
/// and the checker. It points into the sources and the recipe.
struct PackedResolution {
    Checkpoint frame;
    std::vector<Problem> problems;
    PackedDrafts drafts;
};

/// As check_plan. `wanted` is the resolution of the plan's recipe for `sources`.
CheckReport check_plan_against(const Plan& plan, std::span<const Checkpoint* const> sources,
                               const PackedResolution& wanted);

} // namespace shardscope
