#pragma once

#include "core/model/say.hpp"

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace shardscope {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 256;

enum class JsonKeys : std::uint8_t {
    LastWins,
    Unique, ///< For files that people type, where a repeated key would silently drop a choice. Slower.
};

/// Accepts a byte-order mark. Throws Corrupt, with the line, for bad syntax and Unsupported past max_json_depth.
/// Objects come back sorted by key.
Json parse_json(std::string_view text, JsonKeys keys = JsonKeys::LastWins);

/// The keys of the top object, or of its member `member`, in the order of the text and with any repeats.
/// `text` must have passed parse_json.
std::vector<std::string> json_keys_in_order(std::string_view text, std::string_view member = {});

/// Runs `body`, which picks JSON apart. A missing member or a wrong type becomes Corrupt, and every Error gets `name`.
void interpret_json(const Message& name, const std::function<void()>& body);

template <HasFacts File>
void interpret_json(const File& file, const std::function<void()>& body)
{
    interpret_json(as_message(file), body);
}

/// An object with the members `first` first, and a line for each item of its lists: readable, and good to grep.
std::string json_in_lines(const Json& object, std::initializer_list<std::string_view> first);

/// Unlike Json::get, these refuse a float or a number out of range.
std::int64_t json_integer(const Json& number);
int json_int(const Json& number);
std::vector<std::int64_t> json_integers(const Json& array);

/// `array`, after checking that it is one. Looping over a Json that is not would visit the thing itself.
const Json& json_array(const Json& array);

} // namespace shardscope
