#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/say.hpp"

/// What an open checkpoint says of itself: the damage of its leaves, and its notices.
namespace shardscope {

/// Whether the data is missing, short or corrupt. Whatever only cannot be read now, or by us, is not damaged.
bool is_damage(Cause cause);

/// Whether a save that was stopped halfway leaves such damage.
bool is_interruption(Cause cause);

/// The message of an error that lies in the stored bytes, to be recorded against them. Any other error (a denied or
/// failed read, a file that changed, a cancelled job) says nothing about the checkpoint, and is thrown again.
Message damage_from(const Error& error);

/// Does nothing if `why` is empty or the leaf has damage already. The cause defaults to Cause::Malformed.
void mark_damaged(Leaf& leaf, const Message& why);
Leaf damaged(Leaf leaf, const Message& why);

/// Empty if the leaf can be read.
Message damage_of(const Leaf& leaf);

/// Throws `why` as a Corrupt error, unless it is empty.
void require_undamaged(const Message& why);

/// quoted_name, as a fact.
Message named(const Leaf& leaf);

void add_notice(Checkpoint& checkpoint, Message message, Notice::Level level = Notice::Level::Note);
void set_notices(Checkpoint& checkpoint, std::vector<Notice> notices);
std::vector<Notice> notices_of(const Checkpoint& checkpoint);

} // namespace shardscope
