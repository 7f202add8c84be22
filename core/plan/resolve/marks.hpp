#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/pattern.hpp"
#include "core/plan/recipe.hpp"

namespace shardscope {

struct Draft;

/// Says, leaf by leaf, what a recipe's marks make a Placeholder.
class Marker {
public:
    explicit Marker(const std::vector<Mark>& marks);

    bool is_marked(std::string_view path);
    /// By any of its names.
    bool is_marked(const Draft& draft);

    /// Throws Usage for a pattern that has matched nothing so far.
    void require_all_matched(const Checkpoint& checkpoint) const;

private:
    [[nodiscard]] bool decide(bool named_by_only, std::optional<std::size_t> last_other) const;

    PatternList only_;
    PatternList others_;
    std::vector<Mark::Action> other_actions_;
    std::optional<std::size_t> others_before_only_;
};

/// For each leaf, whether `marks` make it a Placeholder. Throws Usage for a pattern that matches nothing.
std::vector<bool> marked_leaves(const Checkpoint& checkpoint, const std::vector<Mark>& marks);

} // namespace shardscope
