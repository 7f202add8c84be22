#include "core/model/damage.hpp"

namespace shardscope {

bool is_damage(Cause cause)
{
    return is_interruption(cause) || cause == Cause::Checksum || cause == Cause::Coverage || cause == Cause::Malformed;
}

bool is_interruption(Cause cause)
{
    return cause == Cause::Missing || cause == Cause::Truncated || cause == Cause::Unfinished;
}

bool is_fault_of_data(const Error& error)
{
    return error.kind() != ErrorKind::Io && error.kind() != ErrorKind::Cancelled &&
           error.message().facts().cause != Cause::Changed;
}

void rethrow_unless_bad_data(const Error& error)
{
    if (!is_fault_of_data(error)) {
        throw Error(error);
    }
}

Message damage_from(const Error& error)
{
    rethrow_unless_bad_data(error);
    return error.message();
}

void mark_damaged(Leaf& leaf, const Message& why)
{
    if (leaf.damage.empty() && !why.empty()) {
        leaf.damage_details = why.facts().cause == Cause::None ? say(Cause::Malformed, "{}", why) : why;
        leaf.damage = why.text();
    }
}

Leaf damaged(Leaf leaf, const Message& why)
{
    mark_damaged(leaf, why);
    return leaf;
}

Message damage_of(const Leaf& leaf)
{
    return detailed(leaf.damage, leaf.damage_details);
}

void require_undamaged(const Message& why)
{
    if (!why.empty()) {
        throw Error(why, ErrorKind::Corrupt);
    }
}

Message named(const Leaf& leaf)
{
    return {{{Message::Part::Kind::Leaf, quoted_name(leaf), leaf.path}}, {.leaf = leaf.path}};
}

void add_notice(Checkpoint& checkpoint, Message message, Notice::Level level)
{
    checkpoint.notes.push_back(message.text());
    checkpoint.notices.push_back({level, std::move(message)});
}

void set_notices(Checkpoint& checkpoint, std::vector<Notice> notices)
{
    checkpoint.notes.clear();
    checkpoint.notices.clear();
    for (Notice& notice : notices) {
        add_notice(checkpoint, std::move(notice.message), notice.level);
    }
}

std::vector<Notice> notices_of(const Checkpoint& checkpoint)
{
    return detailed(checkpoint.notes, checkpoint.notices, Notice::Level::Note);
}

} // namespace shardscope
