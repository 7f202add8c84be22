#include "core/formats/deepspeed/rewrite.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/same_value.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::deepspeed {
namespace {

[[noreturn]] void fail_to_resume_without(const std::string& path)
{
    fail(ErrorKind::Conflict, "DeepSpeed cannot resume without {}; keep it{}", leaf_name(path),
         lies_in(path, "optimizer") ? ", or leave out all of its optimizer/state and nothing else, to start that afresh"
                                    : "");
}

[[noreturn]] void fail_to_change(const Leaf& leaf, std::string_view what)
{
    fail(ErrorKind::Conflict, "{} {}; leave it as it was saved, or choose another format with {}", named(leaf), what,
         option_name("to"));
}

void require_resumable_change(const Leaf& saved, const Leaf& wanted)
{
    if (saved.kind != wanted.kind || saved.type.has_value() != wanted.type.has_value()) {
        fail_to_change(wanted, "is of another kind than DeepSpeed saved");
    }
    if (saved.type && saved.type->dtype != wanted.type->dtype) {
        fail_to_change(wanted, "cannot be cast, as DeepSpeed keeps each tensor in the dtype of its configuration");
    }

    // These follow from others, or stand for a whole group.
    const bool is_name =
        saved.path.starts_with("optimizer/param_groups/") && saved.path.find("/params/") != std::string::npos;
    if ((is_name || lies_in(saved.path, "optimizer/state")) && !same_value(saved.value, wanted.value)) {
        fail_to_change(wanted, "is not stored by itself in DeepSpeed's files, so it cannot change");
    }
}

} // namespace

std::string weight_path(std::string_view name)
{
    return "model/" + escape_key(name);
}

std::string state_path(std::string_view name, std::string_view key)
{
    return fmt::format("optimizer/state/{}/{}", escape_key(name), escape_key(key));
}

bool lies_in(std::string_view path, std::string_view top)
{
    return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

FileDraft::FileDraft(const SavedTree& pattern)
    : tree{.root = pattern.checkpoint().root, .nodes = pattern.checkpoint().nodes}
{
}

void FileDraft::add_value(std::string path, Value value)
{
    tree.leaves.push_back({.path = std::move(path), .kind = LeafKind::Value, .value = std::move(value)});
}

void FileDraft::add_tensor(std::string path, TensorType type)
{
    tree.leaves.push_back({.path = std::move(path), .type = std::move(type)});
}

void FileDraft::feed(std::size_t from, Run run)
{
    if (run.begin < run.end) {
        feeds.push_back({from, tree.leaves.size() - 1, run});
    }
}

void FileDraft::begin(const std::string& path, NodeInfo info, bool is_empty)
{
    // '0' is the character after '/'.
    tree.nodes.erase(tree.nodes.lower_bound(path + '/'), tree.nodes.lower_bound(path + '0'));
    if (is_empty) {
        add_value(path, EmptyContainer{info.container});
    }
    tree.nodes[path] = std::move(info);
}

void FileDraft::add_integers(const std::string& path, NodeInfo info, const std::vector<std::int64_t>& numbers)
{
    begin(path, std::move(info), numbers.empty());
    for (std::size_t i = 0; i < numbers.size(); ++i) {
        add_value(fmt::format("{}/{}", path, i), numbers[i]);
    }
}

void FileDraft::keep(const Leaf& saved)
{
    if (saved.kind != LeafKind::Value || !saved.damage.empty()) {
        fail(
            ErrorKind::Conflict,
            "its files hold '{}', which is in no leaf of the tree, and so would be lost; choose another format with {}",
            saved.path, option_name("to"));
    }
    tree.leaves.push_back(saved);
}

Rewrite::Rewrite(const Checkpoint& target, const Location& folder)
    : target_(target), tag_(read_tag(folder, list_folder(folder)))
{
    for (std::size_t i = 0; i < target.leaves.size(); ++i) {
        if (const Leaf& wanted = target.leaves[i]; wanted.kind != LeafKind::Placeholder) {
            positions_.emplace(wanted.path, i);
            has_state_ = has_state_ || lies_in(wanted.path, "optimizer/state");
        }
    }
    require_plain_zero();
    const SourcePtr as_read = source_of(tag_, folder);
    require_same_leaves(as_read->checkpoint());
    record_ties(as_read->checkpoint());
    partitioning_ = partition_anew(saved(), target.mesh.ranks(),
                                   [&](const std::string& name) { return leaf(weight_path(name)).type->shape; });
    require_moments_to_fit();
}

void Rewrite::require_plain_zero() const
{
    const bool is_replicated =
        tag_.has_zero() &&
        saved().model.tree->value<std::int64_t>("dp_world_size").value_or(saved().scheme.ranks) != saved().scheme.ranks;
    const char* const kind = tag_.is_pipeline   ? "a pipeline"
                             : tag_.has_experts ? "a model with experts"
                             : is_replicated    ? "a run that partitions over only some of its ranks"
                                                : nullptr;
    if (kind != nullptr) {
        fail(ErrorKind::Conflict,
             "DeepSpeed's checkpoint of {} can be copied as it is, but not written with changes or on "
             "another mesh; leave it so, or choose another format with {}",
             kind, option_name("to"));
    }
}

void Rewrite::require_same_leaves(const Checkpoint& as_read) const
{
    std::unordered_map<std::string_view, const Leaf*> known;
    for (const Leaf& own : as_read.leaves) {
        known.emplace(own.path, &own);
        const Leaf* const wanted = find(own.path);
        const bool is_state = lies_in(own.path, "optimizer/state");
        const bool is_core = lies_in(own.path, "model") || lies_in(own.path, "optimizer");
        const bool has_no_values = !is_state && !own.damage.empty() && !own.type;
        if (wanted != nullptr && is_core) {
            require_resumable_change(own, *wanted);
        } else if (is_core && !has_no_values && (has_state_ || !is_state)) {
            fail_to_resume_without(own.path);
        }
    }
    for (const Leaf& wanted : target_.leaves) {
        if (wanted.kind != LeafKind::Placeholder && !known.contains(wanted.path)) {
            fail(ErrorKind::Conflict,
                 "{} has no place in DeepSpeed's files, which keep the names that were saved; leave it out, or choose "
                 "another format with {}",
                 named(wanted), option_name("to"));
        }
    }
}

void Rewrite::record_ties(const Checkpoint& as_read)
{
    for (const Leaf& own : as_read.leaves) {
        if (!own.tied_to || !lies_in(own.path, "model")) {
            continue;
        }
        const Leaf& wanted = leaf(own.path);
        if (wanted.type != leaf(*own.tied_to).type || (wanted.type == own.type && wanted.tied_to != own.tied_to)) {
            fail(ErrorKind::Conflict, "{} must stay tied to {}, as it is in the model; change both alike",
                 named(wanted), leaf_name(*own.tied_to));
        }
        ties_.emplace(own.path, *own.tied_to);
    }
}

void Rewrite::require_moments_to_fit() const
{
    for (const NewGroup& group : partitioning_.groups) {
        for (const State& state : has_state_ ? std::span(group.saved->states) : std::span<const State>()) {
            if (!state.damage.empty()) {
                fail(ErrorKind::Conflict, "{}", state.damage);
            }
            for (const NewParameter& parameter :
                 state.moment ? std::span(group.parameters) : std::span<const NewParameter>()) {
                const Leaf& moment = leaf(state_path(parameter.name, state.key));
                if (moment.type->shape != parameter.shape) {
                    fail(ErrorKind::Conflict,
                         "{} would be {}, but its weight {}, so DeepSpeed could not resume; give both the same shape "
                         "rule",
                         named(moment), describe(moment.type->shape), describe(parameter.shape));
                }
            }
        }
    }
}

const Leaf* Rewrite::find(std::string_view path) const
{
    const auto found = positions_.find(path);
    return found != positions_.end() ? &target_.leaves[found->second] : nullptr;
}

std::size_t Rewrite::position_of(const std::string& path) const
{
    const auto found = positions_.find(path);
    if (found == positions_.end()) {
        fail_to_resume_without(path);
    }
    return found->second;
}

void Rewrite::copy(FileDraft& file, const std::string& path, Leaf pattern) const
{
    const Leaf& wanted = leaf(path);
    const bool is_of_module = lies_in(path, "model");
    Leaf& added = file.tree.leaves.emplace_back(wanted);
    added.path = std::move(pattern.path);
    added.layout = replicated_layout();
    added.tied_to = is_of_module || wanted.tied_to ? std::move(pattern.tied_to) : std::nullopt;
    if (is_of_module && wanted.kind == LeafKind::Tensor && pattern.type) {
        added.type->dtype = pattern.type->dtype;
        added.hints = std::move(pattern.hints);
    }
    if (wanted.has_data()) {
        file.feed(position_of(path), {0, element_count(wanted.type->shape), 0});
    }
}

} // namespace shardscope::deepspeed
