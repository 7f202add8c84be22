#include "core/inspect/unexamined.hpp"

#include "core/model/damage.hpp"
#include "core/model/text.hpp"

namespace shardscope {

Message leaves_of_kind(const Checkpoint& checkpoint, std::span<const std::size_t> leaves, LeafKind kind)
{
    constexpr std::size_t most_named = 5;
    std::vector<Message> names;
    std::size_t count = 0;
    for (const std::size_t position : leaves) {
        if (const Leaf& leaf = checkpoint.leaves[position]; leaf.kind == kind && count++ < most_named) {
            names.push_back(named(leaf));
        }
    }
    const std::string counted =
        kind == LeafKind::Opaque ? count_of(count, "opaque leaf", "opaque leaves") : count_of(count, "Placeholder");
    return count == 0 ? Message() : say("{} ({})", counted, listed(names, count));
}

std::vector<Notice> unmeasured_notes(const Checkpoint& checkpoint, std::span<const std::size_t> leaves)
{
    std::vector<Notice> notes;
    for (const LeafKind kind : {LeafKind::Opaque, LeafKind::Placeholder}) {
        if (const Message some = leaves_of_kind(checkpoint, leaves, kind); !some.empty()) {
            notes.push_back({Notice::Level::Note, say("Not measured: {}.", some)});
        }
    }
    return notes;
}

} // namespace shardscope
