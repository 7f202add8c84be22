#include "core/run/compute/final_names.hpp"

#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/resolve.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::compute {
namespace {

/// `derivation` with each leaf as a position in `leaves`, to which it adds those that it is made of.
DerivationPtr numbered(const Derivation& derivation, std::vector<std::size_t>& leaves)
{
    Derivation copy = derivation;
    if (copy.step == Derivation::Step::Saved) {
        const auto known = std::ranges::find(leaves, copy.leaf.leaf);
        copy.leaf = {0, static_cast<std::size_t>(known - leaves.begin())};
        if (known == leaves.end()) {
            leaves.push_back(derivation.leaf.leaf);
        }
    }
    for (DerivationPtr& input : copy.inputs) {
        input = numbered(*input, leaves);
    }
    return derive(std::move(copy));
}

/// The data of the draft's origin, which a tie may need to be equal to others.
LeafRef data_of_origin(Table& table, const Tree& tree, const Draft& draft)
{
    const Slot& origin = tree.slots[draft.origin.value().leaf];
    LeafRef data = origin.data.value();
    for (const LeafRef copy : draft.equal_copies) {
        const Slot& other = tree.slots[copy.leaf];
        data = table.add(
            {.operation = Operation::Equal,
             .type = table.type_of(data),
             .operands = {data, other.data.value()},
             .variant =
                 say("{} is tied to {}, but their values differ", named(other.leaf), named(origin.leaf)).text()});
    }
    return data;
}

Slot slot_of(Table& table, const Tree& tree, Draft draft)
{
    Slot slot = tree.slots[draft.origin.value().leaf];
    Computation::Result& result = slot.result;
    result.changes = std::move(draft.changes);
    result.other_names = std::move(draft.other_names);
    if (draft.leaf.path != slot.leaf.path) {
        result.other_names.push_back(slot.leaf.path);
    }
    result.conflict = draft.problem ? details_of(*draft.problem) : Message();
    if (slot.data && !draft.problem) {
        slot.data = data_of_origin(table, tree, draft);
    }
    if (draft.derivation && slot.data) {
        std::vector<std::size_t> leaves{draft.origin->leaf};
        DerivationPtr derivation = numbered(*draft.derivation, leaves);
        std::vector<LeafRef> operands{*slot.data};
        for (const std::size_t leaf : std::span(leaves).subspan(1)) {
            operands.push_back(tree.slots[leaf].data.value_or(*slot.data)); // One with no data is in conflict.
        }
        slot.data = table.gather(std::move(derivation), std::move(operands), draft.leaf.type.value().dtype);
        draft.leaf.layout = replicated_layout();
    }
    slot.leaf = std::move(draft.leaf);
    if (draft.problem && draft.problem->kind == Problem::Kind::Damage) {
        const Leaf& saved = tree.slots[draft.origin->leaf].leaf;
        mark_damaged(slot.leaf, saved.damage.empty() ? result.conflict : damage_of(saved));
    }
    return slot;
}

} // namespace

void take_final_names(Table& table, Tree& tree, const Recipe& recipe)
{
    Checkpoint so_far = tree.checkpoint();
    Computation results;
    for (const Slot& slot : tree.slots) {
        results.results.push_back(slot.result);
    }
    so_far.computed = std::make_shared<const Computation>(std::move(results));
    table.record.naming = naming_rules(recipe);
    Resolution named = resolve_names(so_far, *table.record.naming);

    std::vector<Slot> slots;
    for (Draft& draft : named.drafts) {
        if (draft.verdict == Verdict::Unused) {
            const std::uint64_t bytes = draft.derivation ? draft.leaf.size_bytes() : draft.saved->size_bytes();
            table.record.spent.push_back({draft.leaf.path, Verdict::Unused, draft.reason, bytes});
        } else {
            slots.push_back(slot_of(table, tree, std::move(draft)));
        }
    }
    tree.slots = std::move(slots);
    tree.frame.root = std::move(named.frame.root);
    tree.frame.nodes = std::move(named.frame.nodes);
    std::ranges::move(named.notices, std::back_inserter(table.record.notices));
    std::ranges::transform(named.problems, std::back_inserter(table.record.conflicts),
                           [](const Problem& problem) { return details_of(problem); });
}

} // namespace shardscope::compute
