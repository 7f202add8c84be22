#include "core/view/tree/bookkeeping.hpp"

#include "core/model/path.hpp"

#include <array>

namespace shardscope {
namespace {

struct BookkeepingRule {
    std::string_view key;
    /// Fewer are in nobody's way.
    std::size_t least_leaves = 0;
    /// Whether it counts only if most of its leaves are plain values.
    bool is_of_values = true;
};

constexpr auto bookkeeping_rules = std::to_array<BookkeepingRule>({
    {"_extra_state", 2, false},
    {"args", 30},
    {"rng_state", 30},
});

bool is_mostly_values(const Outline& outline, NodeId folder)
{
    std::size_t values = 0;
    for (NodeId node = folder; node < outline[folder].end; ++node) {
        values += outline.leaf(node) != nullptr && outline.leaf(node)->kind == LeafKind::Value ? 1 : 0;
    }
    return 2 * values > outline[folder].leaves;
}

/// Whether `key` lies between folds in `path`, at or after `from`.
bool has_key_from(std::string_view path, std::size_t from, std::string_view key)
{
    for (std::size_t at = path.find(key, from); at != std::string_view::npos; at = path.find(key, at + 1)) {
        const std::string_view before = path.substr(0, at);
        const std::size_t end = at + key.size();
        if ((before.empty() || fold_length(path, at - 1) > 0 || before.ends_with("%2F")) &&
            (end == path.size() || fold_length(path, end) > 0)) {
            return true;
        }
    }
    return false;
}

} // namespace

std::string_view bookkeeping_key(const Outline& outline, NodeId node)
{
    const OutlineNode& own = outline[node];
    if (node == root_node || own.leaf || own.damaged > 0) {
        return {};
    }
    for (const auto& [key, least_leaves, is_of_values] : bookkeeping_rules) {
        if (own.leaves >= least_leaves && has_key_from(own.path, outline[own.parent].path.size(), key) &&
            (!is_of_values || is_mostly_values(outline, node))) {
            return key;
        }
    }
    return {};
}

} // namespace shardscope
