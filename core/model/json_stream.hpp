#pragma once

#include "core/model/json.hpp"

#include <span>

namespace shardscope {

/// Takes a long text, part by part.
using TextSink = std::function<void(std::string_view)>;

/// A list that is too long to be held as Json.
struct StreamedList {
    /// The empty list that stands for it in the document.
    const Json* place;
    std::size_t size;
    /// Appends an item as Json::dump would spell it.
    std::function<void(std::string& text, std::size_t item)> append_item;
};

/// The text of json_in_lines, with the items of `lists` in their places.
void write_json_in_lines(const Json& object, std::initializer_list<std::string_view> first,
                         std::span<const StreamedList> lists, const TextSink& sink);

/// Appends `string`, which is UTF-8, as Json::dump would spell it.
void append_json_string(std::string& text, std::string_view string);

} // namespace shardscope
