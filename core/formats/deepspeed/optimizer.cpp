#include "core/formats/deepspeed/optimizer.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope::deepspeed {
namespace {

using pickle::Node;

/// These describe the flat buffers, and mean nothing once the tensors have names.
constexpr auto layout_keys =
    std::to_array<std::string_view>({"zero_stage", "partition_count", "group_paddings", "param_alignment_paddings",
                                     "param_slice_mappings", "ds_version", "universal_checkpoint_info"});

void add_value(SourceBuilder& builder, std::string path, Value value)
{
    builder.add({.path = std::move(path), .kind = LeafKind::Value, .value = std::move(value)});
}

void add_states(SourceBuilder& builder, PieceJoiner& joiner, SavedTree& tree, const std::vector<Group>& groups)
{
    const std::string top = "optimizer/state";
    const std::size_t leaves_before = builder.checkpoint().leaves.size();
    for (const Group& group : groups) {
        for (const Parameter& parameter : group.parameters) {
            const std::string parent = child_path(&top, parameter.name);
            for (const State& state : group.states) {
                const std::string path = child_path(&parent, state.key);
                if (state.moment) {
                    add_placed(joiner, {.path = path}, parameter.placement, state.moment);
                } else if (!state.damage.empty()) {
                    builder.add(damaged({.path = path}, state.damage));
                } else {
                    tree.copy(builder, child_path(&group.state_path, state.key), path);
                    // An optimizer counts each parameter's step up in place, so no two may be one tensor.
                    builder.checkpoint().leaves.back().tied_to.reset();
                }
            }
        }
    }
    if (builder.checkpoint().leaves.size() == leaves_before) {
        add_value(builder, top, EmptyContainer{ContainerKind::Dict});
    }
}

/// `numbers` are those of the Groups that one parameter group consists of. Each is struck from `unused`.
void add_names(SourceBuilder& builder, const std::string& path, Node numbers, std::vector<const Group*>& unused)
{
    std::size_t count = 0;
    for (const std::int64_t number : numbers.integers()) {
        if (number < 0 || number >= std::ssize(unused) || unused[number] == nullptr) {
            fail(ErrorKind::Corrupt, "its param_groups do not match its {} of weights",
                 count_of(unused.size(), "group"));
        }
        for (const Parameter& parameter : std::exchange(unused[number], nullptr)->parameters) {
            add_value(builder, fmt::format("{}/{}", path, count), text_or_bytes(parameter.name));
            ++count;
        }
    }
    if (count == 0) {
        add_value(builder, path, EmptyContainer{ContainerKind::List});
    } else {
        builder.checkpoint().nodes[path].container = ContainerKind::List;
    }
}

void add_param_groups(SourceBuilder& builder, SavedTree& tree, pickle::Items saved, const std::string& saved_path,
                      const std::vector<Group>& groups)
{
    const std::string top = "optimizer/param_groups";
    std::vector<const Group*> unused(groups.size());
    std::ranges::transform(groups, unused.begin(), [](const Group& group) { return &group; });
    for (std::size_t i = 0; i < saved.size(); ++i) {
        builder.checkpoint().nodes[top].container = ContainerKind::List;
        const std::string from = fmt::format("{}/{}", saved_path, i);
        const std::string to = fmt::format("{}/{}", top, i);
        for (const auto& [key, node] : named_entries(saved[i])) {
            if (key == "params") {
                add_names(builder, child_path(&to, key), node, unused);
            } else {
                tree.copy(builder, child_path(&from, key), child_path(&to, key));
            }
        }
    }
}

} // namespace

void add_optimizer(SourceBuilder& builder, PieceJoiner& joiner, torch::SavedFile& file,
                   const std::vector<Group>& groups, const Scheme& scheme)
{
    SavedTree tree(file);
    with_context(file.name(), [&] {
        add_states(builder, joiner, tree, groups);
        const Node zero = entry(file.root(), zero_key);
        if (const auto inner = find_set(zero, scheme.inner_key); inner && !inner->is(pickle::Kind::List)) {
            add_param_groups(builder, tree, entry(*inner, "param_groups").items(),
                             fmt::format("{}/{}/param_groups", zero_key, scheme.inner_key), groups);
        }
        for (const auto& [key, node] : named_entries(zero)) {
            if (key != scheme.weights_key && key != scheme.inner_key && std::ranges::count(layout_keys, key) == 0) {
                const std::string name = escape_key(key);
                tree.copy(builder, fmt::format("{}/{}", zero_key, name), "optimizer/" + name);
            }
        }
    });
}

} // namespace shardscope::deepspeed
