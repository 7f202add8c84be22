#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/model/value.hpp"

#include <functional>

namespace shardscope::pickle {

/// Python itself refuses to print an integer of half this size.
inline constexpr std::size_t max_integer_bytes = 4096;

/// One byte for each code point; nothing if one is above 255.
std::optional<std::string> latin1_of(std::string_view utf8);

/// The argument of a call that only makes a bytearray of it, or else `node` itself.
Node without_bytearray(Node node);

/// The string in which protocol 2 spells the bytes or the bytearray `node`; nothing for another object.
std::optional<Node> latin1_text_of(Node node);

/// The content of bytes or a bytearray in any protocol's spelling, or nothing for another object.
std::optional<std::string> bytes_in(Node node);

/// None, a bool, a number, a string or bytes; nothing for another object.
std::optional<Value> plain_value(Node node);

/// Gives the JSON that stands for a Persistent.
using DescribePersistent = std::function<std::string(Node)>;

/// Appends to `json` all that is needed to pickle `node` again. None, bools, integers, strings and lists are
/// themselves; the rest are tagged:
///
///     {"float": "0.5"}  {"bytes": hex}  {"global": name}  {"tuple": [...]}  {"set": [...]}  {"frozenset": [...]}
///     {"dict": [key, value, ...]}  {"call" or "new": callable, "arguments": [...], "items": [...],
///                                   "entries": [key, value, ...], "state": ...}
///
/// False, with `json` incomplete, if `node` holds itself, nests deeply, takes `json` past `limit_bytes`, or holds a
/// Persistent when there is no `persistent`.
bool append_tagged_json(std::string& json, Node node, std::size_t limit_bytes,
                        const DescribePersistent& persistent = {});

} // namespace shardscope::pickle
