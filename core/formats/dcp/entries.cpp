#include "core/formats/dcp/entries.hpp"

#include "core/formats/dcp/dcp.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/emit_values.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope::dcp {
namespace {

using torch::Branch;

enum class Role : std::uint8_t { Tensor, Mapping, List, Other };

/// What the Python object is to DCP. A Placeholder counts as the tensor that the loading program will have there.
Role role_of(const Branch& branch)
{
    const auto kind = branch.container();
    if (!kind) {
        const Leaf& leaf = *branch.leaf;
        const bool is_dense = leaf.type && (leaf.kind == LeafKind::Tensor || branch.is_placeholder());
        return is_dense && !torch::is_numpy_array(leaf) && torch::hint_in(leaf.hints, torch::hint::type) != "storage"
                   ? Role::Tensor
                   : Role::Other;
    }
    if (kind == ContainerKind::Dict || kind == ContainerKind::OrderedDict) {
        return Role::Mapping;
    }
    const bool is_python_object = branch.info->hints.contains(torch::hint::made_by);
    if (kind == ContainerKind::Object || !torch::by_index(branch.children)) {
        return is_python_object ? Role::Other : Role::Mapping;
    }
    return kind == ContainerKind::List ? Role::List : Role::Other;
}

bool is_terminal(const Branch* branch)
{
    const Role role = role_of(*branch);
    return role == Role::Other || (role == Role::List && std::ranges::all_of(branch->children, is_terminal));
}

bool is_left_out(const Branch* branch)
{
    return branch->leaf != nullptr ? branch->is_placeholder() : std::ranges::all_of(branch->children, is_left_out);
}

class Flattener {
public:
    std::vector<FlatEntry> run(const Branch& top) &&
    {
        if (top.leaf != nullptr) {
            keys_.emplace_back(std::string());
            visit(top, "");
        } else {
            visit_children(top, "", false);
        }
        return std::move(entries_);
    }

private:
    void visit_children(const Branch& branch, const std::string& prefix, bool is_list)
    {
        for (const Branch* child : branch.children) {
            keys_.push_back(is_list ? Value(std::int64_t{std::stoll(child->name)}) : Value(child->name));
            visit(*child, prefix + child->name);
            keys_.pop_back();
        }
    }

    void visit(const Branch& branch, const std::string& name)
    {
        const Role role = role_of(branch);
        if (branch.leaf == nullptr && !branch.info->hints.contains(item_hint) && !is_terminal(&branch)) {
            visit_children(branch, name + ".", role == Role::List);
        } else if (!is_left_out(&branch)) {
            if (const auto [first, is_new] = paths_.try_emplace(name, branch.path); !is_new) {
                fail(ErrorKind::Conflict, "{} and {} would both be stored as '{}' in dcp; use {} or {}",
                     leaf_name(std::string(first->second)), leaf_name(std::string(branch.path)), name, remedy("rename"),
                     remedy("skip"));
            }
            entries_.push_back({name, keys_, &branch, role == Role::Tensor});
        }
    }

    std::vector<Value> keys_;
    std::vector<FlatEntry> entries_;
    std::unordered_map<std::string, std::string_view> paths_;
};

} // namespace

std::vector<FlatEntry> flatten(const Branch& top)
{
    return Flattener().run(top);
}

} // namespace shardscope::dcp
