#include "core/run/restorer/restoration.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/run/load.hpp"

#include <algorithm>

namespace shardscope {

std::string some_of(const std::vector<std::string>& names)
{
    constexpr std::size_t most_named = 8;
    std::vector<Message> shown(std::min(names.size(), most_named));
    std::ranges::transform(std::span(names).first(shown.size()), shown.begin(), leaf_name);
    return listed(shown, names.size()).text();
}

KeyMapping without_prefix(std::string prefix)
{
    return [prefix = std::move(prefix)](std::string_view name) {
        return std::string(name.substr(name.starts_with(prefix) ? prefix.size() : 0));
    };
}

Restoration::Restoration(SourcePtr source, RestoreOptions options)
    : source_(std::move(source)), options_(std::move(options))
{
    const std::vector<Leaf>& leaves = source_->checkpoint().leaves;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        const Leaf& leaf = leaves[i];
        if (leaf.kind != LeafKind::Placeholder && !std::holds_alternative<EmptyContainer>(leaf.value) &&
            leaf.rank.value_or(options_.rank) == options_.rank) {
            by_path_.emplace(leaf.path, slots_.size());
            slots_.push_back({i, {leaf.path}});
        }
    }
}

Restoration::Slot* Restoration::find(std::string_view name)
{
    const auto found = options_.key_of ? by_path_.find(options_.key_of(name)) : by_path_.find(name);
    return found == by_path_.end() ? nullptr : &slots_[found->second];
}

void Restoration::require_unclaimed(const Slot& slot, const std::string& name) const
{
    for (const std::string& other : slot.key.variables) {
        if (other != name && !options_.share_keys) {
            fail(
                ErrorKind::Conflict,
                "{}: the mapping that was given takes both '{}' and '{}' to the key '{}'; change it, or set share_keys",
                source_->checkpoint().location, other, name, slot.key.path);
        }
    }
}

void Restoration::require_fit(const Slot& slot, const Variable& variable) const
{
    const Leaf& leaf = leaf_of(slot);
    if (leaf.damage.empty() && leaf.type != variable.type) {
        fail(ErrorKind::Conflict, "{}: the variable '{}' is {}, but '{}' is saved as {}",
             source_->checkpoint().location, variable.name, describe(variable.type), leaf.path,
             leaf.type ? describe(*leaf.type) : "a value");
    }
}

std::vector<std::byte> Restoration::read(const Slot& slot, const Variable& variable) const
{
    std::vector<std::byte> bytes(variable.data.size());
    std::span<std::byte> rest = bytes;
    for (const Box& box : variable.boxes.value_or(std::vector{Box::whole(variable.type.shape)})) {
        const std::size_t size = box.element_count() * item_bytes(variable.type.dtype);
        source_->read(slot.leaf, box, rest.first(size));
        rest = rest.subspan(size);
    }
    return bytes;
}

void Restoration::check_and_deliver(const std::vector<std::pair<const Slot*, const Variable*>>& wanted,
                                    const Deliver& deliver) const
{
    if (wanted.empty()) {
        return;
    }
    if (!deliver) {
        fail(ErrorKind::Usage, "the variable '{}' is elsewhere; give a function that delivers its value",
             wanted.front().second->name);
    }
    std::vector<LoadRequest> checks;
    std::vector<std::pair<std::string, std::size_t>> leaves;
    for (const auto& [slot, variable] : wanted) {
        leaves.emplace_back(variable->name, slot->leaf);
        for (const Box& box : variable->boxes.value_or(std::vector{Box::whole(variable->type.shape)})) {
            checks.push_back(
                {.leaf = slot->leaf, .box = box, .consume = [](std::uint64_t, std::span<const std::byte>) {}});
        }
    }
    load_boxes(*source_, checks);
    deliver(source_, leaves);
}

} // namespace shardscope
