#include "core/formats/deepspeed/optimizer.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <set>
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

/// A parameter that is tied between stages is in `seen` from the first of them.
void add_states(SourceBuilder& builder, PieceJoiner& joiner, SavedTree& tree, const Group& group,
                std::set<std::string_view>& seen)
{
    for (std::size_t i = 0; i < group.parameters.size(); ++i) {
        const Parameter& parameter = group.parameters[i];
        if (!seen.insert(parameter.name).second) {
            continue;
        }
        const std::string parent = "optimizer/state/" + escape_key(parameter.name);
        for (const State& state : group.states) {
            const std::string path = child_path(&parent, state.key);
            if (state.moment) {
                add_placed(joiner, {.path = path}, state.placements.empty() ? parameter.placement : state.placements[i],
                           state.moment);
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

/// `numbers` are those of the Groups that one parameter group consists of. Each is struck from `unused`.
void add_names(SourceBuilder& builder, const std::string& path, Node numbers,
               std::vector<std::vector<const Group*>>& unused)
{
    std::size_t count = 0;
    for (const std::int64_t number : numbers.integers()) {
        if (number < 0 || number >= std::ssize(unused) || unused[number].empty()) {
            fail(ErrorKind::Corrupt, "its param_groups do not match its {} of weights",
                 count_of(unused.size(), "group"));
        }
        for (const Group* group : std::exchange(unused[number], {})) {
            for (const Parameter& parameter : group->parameters) {
                add_value(builder, fmt::format("{}/{}", path, count), text_or_bytes(parameter.name));
                ++count;
            }
        }
    }
    if (count == 0) {
        add_value(builder, path, EmptyContainer{ContainerKind::List});
    } else {
        builder.checkpoint().nodes[path].container = ContainerKind::List;
    }
}

void add_param_groups(SourceBuilder& builder, SavedTree& tree, pickle::Items saved, const std::string& saved_path,
                      const std::string& top, const std::vector<Group>& groups)
{
    std::vector<std::vector<const Group*>> unused(groups.empty() ? 0 : groups.back().number + 1);
    for (const Group& group : groups) {
        unused[group.number].push_back(&group);
    }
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

void add_settings(SourceBuilder& builder, const Stage& stage, const std::string& top)
{
    const Scheme& scheme = stage.scheme;
    SavedTree& tree = *stage.optimizer.tree;
    const Node zero = entry(stage.optimizer.file->root(), zero_key);
    if (const auto inner = find_set(zero, scheme.inner_key); inner && !inner->is(pickle::Kind::List)) {
        add_param_groups(builder, tree, entry(*inner, "param_groups").items(),
                         fmt::format("{}/{}/param_groups", zero_key, scheme.inner_key), top + "/param_groups",
                         stage.groups);
    }
    for (const auto& [key, node] : named_entries(zero)) {
        if (key != scheme.weights_key && key != scheme.inner_key && !is_layout_key(key)) {
            tree.copy(builder, fmt::format("{}/{}", zero_key, escape_key(key)), child_path(&top, key));
        }
    }
}

void add_as_saved(SourceBuilder& builder, const OpenFile& saved, const std::string& path)
{
    if (find_set(saved.file->root(), "optimizer")) {
        saved.tree->copy(builder, "optimizer", path);
    }
}

} // namespace

bool is_layout_key(std::string_view key)
{
    return std::ranges::count(layout_keys, key) > 0;
}

void add_optimizer(SourceBuilder& builder, PieceJoiner& joiner, const Tag& tag)
{
    const std::size_t leaves_before = builder.checkpoint().leaves.size();
    std::set<std::string_view> seen;
    for (const Stage& stage : tag.stages) {
        for (const Group& group : stage.groups) {
            with_context(stage.optimizer.file->name(),
                         [&] { add_states(builder, joiner, *stage.optimizer.tree, group, seen); });
        }
    }
    if (tag.has_zero() && builder.checkpoint().leaves.size() == leaves_before) {
        add_value(builder, "optimizer/state", EmptyContainer{ContainerKind::Dict});
    }
    for (std::size_t i = 0; i < tag.stages.size(); ++i) {
        const Stage& stage = tag.stages[i];
        const std::string top = tag.is_pipeline ? fmt::format("optimizer/stage_{}", i) : "optimizer";
        if (tag.has_zero()) {
            with_context(stage.optimizer.file->name(), [&] { add_settings(builder, stage, top); });
        } else if (tag.is_pipeline) {
            add_as_saved(builder, stage.model, top);
        }
    }
    for (std::size_t i = 0; i < tag.expert_optimizers.size(); ++i) {
        add_as_saved(builder, tag.expert_optimizers[i], fmt::format("optimizer/expert_rank_{}", i));
    }
}

} // namespace shardscope::deepspeed
