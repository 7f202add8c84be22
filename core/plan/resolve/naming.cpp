#include "core/plan/resolve/naming.hpp"

#include "core/model/say.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/edit_text.hpp"

#include <utility>

namespace shardscope {
namespace {

std::string start_through(std::string_view path, std::string_view key)
{
    return std::string(path.substr(0, key.end() - path.begin()));
}

void demote_unless_numbered(NodeInfo& node, std::string_view child_key)
{
    using enum ContainerKind;
    if ((node.container == List || node.container == Tuple || node.container == Set) && !parse_integer(child_key)) {
        node = {.key = node.key};
    }
}

} // namespace

void require_distinct_paths(std::vector<Draft>& drafts)
{
    std::map<std::pair<std::string_view, std::optional<int>>, Draft*> by_path;
    for (Draft& draft : drafts) {
        if (draft.verdict == Verdict::Unused) {
            continue;
        }
        const auto [entry, is_new] = by_path.try_emplace({draft.leaf.path, draft.leaf.rank}, &draft);
        Draft*& first = entry->second;
        if (is_new) {
            continue;
        }
        if (draft.verdict == Verdict::Placeholder || first->verdict == Verdict::Placeholder) {
            (draft.verdict == Verdict::Placeholder ? draft : *std::exchange(first, &draft))
                .leave_unused("skipped, and another leaf has its path");
            continue;
        }
        const Edit* rule = draft.named_by != nullptr ? draft.named_by : first->named_by;
        draft.conflict(say("{} and {} would both be {}{}; change the rule, or skip one of them",
                           leaf_name(first->saved->path), leaf_name(draft.saved->path), leaf_name(draft.leaf.path),
                           rule != nullptr ? say(" after {}", mention_of(*rule)) : Message()));
    }
}

void carry_nodes(Checkpoint& frame, const Nodes& saved, std::span<const Draft> drafts)
{
    for (const Draft& draft : drafts) {
        if (draft.verdict == Verdict::Unused || draft.saved == nullptr) {
            continue;
        }
        // From the leaf upwards, as a root or a rename more often changes a path's start.
        const std::string& old_path = draft.state_dict_path ? *draft.state_dict_path : draft.saved->path;
        const auto old_keys = split(old_path, '/');
        const auto new_keys = split(draft.leaf.path, '/');
        for (std::size_t up = 1; !saved.empty() && up <= std::min(old_keys.size(), new_keys.size()); ++up) {
            const std::string_view old_key = old_keys[old_keys.size() - up];
            const std::string_view new_key = new_keys[new_keys.size() - up];
            if (const auto node = saved.find(start_through(old_path, old_key)); node != saved.end()) {
                const auto [carried, is_new] =
                    frame.nodes.try_emplace(start_through(draft.leaf.path, new_key), node->second);
                if (is_new && old_key != new_key) {
                    carried->second.key.reset();
                    carried->second.hints.erase("python.key");
                }
            }
        }
    }
    for (const Draft& draft : drafts) {
        const auto keys =
            draft.verdict == Verdict::Unused ? std::vector<std::string_view>{} : split(draft.leaf.path, '/');
        if (!keys.empty() && !draft.leaf.path.empty()) {
            frame.root = frame.root.value_or(NodeInfo{});
            demote_unless_numbered(*frame.root, keys.front());
        }
        for (std::size_t depth = 1; !frame.nodes.empty() && depth < keys.size(); ++depth) {
            if (const auto node = frame.nodes.find(start_through(draft.leaf.path, keys[depth - 1]));
                node != frame.nodes.end()) {
                demote_unless_numbered(node->second, keys[depth]);
            }
        }
    }
}

} // namespace shardscope
