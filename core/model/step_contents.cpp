#include "core/model/step_contents.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace shardscope {
namespace {

std::string with_field(std::string name, std::string_view field, std::string_view text)
{
    const std::size_t at = name.rfind(field);
    return at == std::string::npos ? name : name.replace(at, field.size(), text);
}

bool is_at_or_below(std::string_view path, std::string_view key)
{
    return key.empty() || (path.starts_with(key) && (path.size() == key.size() || path[key.size()] == '/'));
}

} // namespace

std::string StepMember::file_of_rank(int rank, int world) const
{
    if (world == 1 && !name_on_one_rank.empty()) {
        return name_on_one_rank;
    }
    return with_field(with_field(name, "{world}", std::to_string(world)), "{rank}",
                      fmt::format("{:0{}}", rank, rank_digits));
}

std::string StepMember::label() const
{
    if (files.size() == 1) {
        return files.front();
    }
    return name.empty() ? key : with_field(with_field(name, "{world}", "*"), "{rank}", "*");
}

std::optional<std::size_t> StepContents::member_with(std::string_view path) const
{
    const auto found =
        std::ranges::find_if(members, [&](const StepMember& member) { return is_at_or_below(path, member.key); });
    return found != members.end() ? std::optional<std::size_t>(found - members.begin()) : std::nullopt;
}

void move_paths(Checkpoint& tree, const std::function<std::string(const std::string&)>& move)
{
    for (Leaf& leaf : tree.leaves) {
        leaf.path = move(leaf.path);
        if (leaf.tied_to) {
            leaf.tied_to = move(*leaf.tied_to);
        }
        const auto type = leaf.hints.find("python.type");
        if (auto* target = std::get_if<std::string>(&leaf.value);
            target != nullptr && type != leaf.hints.end() && type->second == "reference") {
            *target = move(*target);
        }
    }
    for (auto& [path, node] : std::exchange(tree.nodes, {})) {
        if (const auto first = node.hints.find("python.same_as"); first != node.hints.end()) {
            first->second = move(first->second);
        }
        tree.nodes.emplace(move(path), std::move(node));
    }
}

MemberTree member_tree(const Checkpoint& step, std::size_t member)
{
    const StepMember& own = step.step->members[member];
    MemberTree part{{.format = own.format, .mesh = own.is_whole ? Mesh() : step.mesh, .metadata = own.metadata}};
    for (std::size_t i = 0; i < step.leaves.size(); ++i) {
        if (is_at_or_below(step.leaves[i].path, own.key)) {
            part.tree.leaves.push_back(step.leaves[i]);
            part.positions.push_back(i);
        }
    }
    if (std::ranges::all_of(part.tree.leaves, [](const Leaf& leaf) { return leaf.kind == LeafKind::Placeholder; })) {
        return {};
    }
    for (const auto& [path, node] : step.nodes) {
        if (path == own.key && !path.empty()) {
            part.tree.root = node;
        } else if (is_at_or_below(path, own.key)) {
            part.tree.nodes.emplace(path, node);
        }
    }
    if (own.key.empty()) {
        part.tree.root = step.root;
        return part;
    }
    if (part.tree.leaves.front().path == own.key) {
        part.tree.root.reset();
    }
    move_paths(part.tree, [&](const std::string& path) {
        return is_at_or_below(path, own.key) ? path.substr(std::min(path.size(), own.key.size() + 1)) : path;
    });
    return part;
}

} // namespace shardscope
