#pragma once

#include "core/formats/orbax/sharding.hpp"
#include "core/storage/location.hpp"

namespace shardscope::orbax {

/// Orbax cannot restore every tree that has its own "placeholder" type, so a Placeholder is written as a None that has
/// this member, which Orbax ignores.
inline constexpr const char* placeholder_mark = "is_placeholder";

struct SavedKey {
    std::string text;
    /// Whether its parent is a list or a tuple, which Orbax does not tell apart.
    bool is_index = false;
};

struct SavedLeaf {
    std::vector<SavedKey> keys;
    /// What it is stored under: the keys joined by dots, unescaped.
    std::string name;
    std::string value_type;
    /// It is empty, or lies in the msgpack file of an old release.
    bool skips_deserializing = false;
};

/// A pytree's `_METADATA`.
struct PytreeMetadata {
    std::vector<SavedLeaf> leaves;
    std::optional<bool> uses_ocdbt;
    bool stores_every_chunk = false;
    /// JSON, or empty.
    std::string custom;
};

PytreeMetadata read_pytree_metadata(const Location& file);

/// Whether `text` could be PytreeMetadata::custom.
bool is_json_object(std::string_view text);

/// From the optional files beside `_METADATA`. All are keyed by SavedLeaf::name.
using TextByName = std::map<std::string, std::string>;
TextByName read_strings(const Location& folder);
TextByName read_random_key_impls(const Location& folder);
/// Leaves on one device have no entry. Equal shardings share a pointer.
std::map<std::string, ShardingPtr> read_shardings(const Location& folder);

} // namespace shardscope::orbax
