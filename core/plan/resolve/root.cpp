#include "core/plan/resolve/root.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {

void apply_root(Resolution& resolution, const Checkpoint& source, std::string root)
{
    const auto below_root = [&](const std::string& path) {
        const std::size_t fold = path.starts_with(root) ? fold_length(path, root.size()) : 0;
        return fold > 0 ? std::optional(path.substr(root.size() + fold)) : std::nullopt;
    };
    const auto has_children = [&] {
        return std::ranges::any_of(resolution.drafts,
                                   [&](const Draft& draft) { return below_root(draft.leaf.path).has_value(); });
    };
    if ((root.ends_with('/') || root.ends_with('.')) && !has_children()) {
        root.pop_back();
    }
    const bool is_bare = !has_children();
    bool is_found = false;
    for (Draft& draft : resolution.drafts) {
        if (auto path = is_bare && draft.leaf.path == root ? "" : below_root(draft.leaf.path)) {
            draft.leaf.path = *std::move(path);
            is_found = true;
        } else {
            draft.leave_unused("outside the root");
        }
    }
    if (!is_found) {
        fail(ErrorKind::Usage, "{}: there is no subtree '{}' for {}{}", file_name(source.location), root,
             option_name("root"), suggest_paths(source, root));
    }

    Checkpoint& frame = resolution.frame;
    const auto nodes = std::exchange(frame.nodes, {});
    if (const auto node = nodes.find(root); node != nodes.end()) {
        frame.root = node->second;
        frame.root->key.reset();
    } else {
        frame.root = NodeInfo{};
    }
    if (is_bare) {
        frame.root.reset();
    }
    for (const auto& [path, node] : nodes) {
        if (const auto below = below_root(path)) {
            frame.nodes.emplace(*below, node);
        }
    }
}

} // namespace shardscope
