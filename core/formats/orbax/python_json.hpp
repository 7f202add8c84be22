#pragma once

#include "core/formats/flax/tree.hpp"
#include "core/model/json.hpp"
#include "core/storage/location.hpp"

/// JSON as Python writes it, with NaN, Infinity and integers of any size.
namespace shardscope::orbax {

inline constexpr std::uint64_t max_json_bytes = std::uint64_t{1} << 30U;

/// Keeps every value and the order of keys. Errors name the file.
flax::Tree read_json_tree(const Location& file);

/// Gives `body` the parsed file, in which what plain JSON cannot hold has become a string, and its text.
/// Errors are as from interpret_json.
void interpret_json_file(const Location& file,
                         const std::function<void(const Json& json, std::string_view text)>& body);

} // namespace shardscope::orbax
