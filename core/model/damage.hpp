#pragma once

#include "core/model/checkpoint.hpp"
#include "core/model/say.hpp"

/// What an open checkpoint says of itself: the damage of its leaves, and its notices.
namespace shardscope {

/// Whether the data is missing, short or corrupt. Whatever only cannot be read now, or by us, is not damaged.
bool is_damage(Cause cause);

/// Whether a save that was stopped halfway leaves such damage.
bool is_interruption(Cause cause);

/// False for what says nothing about the checkpoint: a denied or failed read, a file that changed, a cancelled job.
bool is_fault_of_data(const Error& error);

/// For a handler that goes on after bad data. Throws `error` again unless is_fault_of_data.
void rethrow_unless_bad_data(const Error& error);

/// The same, giving the message to record against the data.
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
