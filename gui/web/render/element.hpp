#pragma once

#include "core/model/json.hpp"

#include <initializer_list>
#include <string>
#include <vector>

namespace shardscope::web {

/// A piece of HTML or SVG as a tree. Tags and attribute names are literals, and all else is text, so nothing that a
/// checkpoint holds can become markup.
class Element {
public:
    using Attribute = std::pair<const char*, std::string>;

    explicit Element(const char* tag, std::initializer_list<Attribute> attributes = {}, std::string text = {})
        : tag_(tag), attributes_(attributes), text_(std::move(text))
    {
    }

    Element& set(const char* name, std::string value);

    /// Appends after the text and the earlier children. Returns the child, which the next call may move.
    Element& add(Element child);

    /// `[tag, {attributes}, text, children…]`, which the page builds through the DOM.
    [[nodiscard]] Json json() const;

    void append_html(std::string& html) const;

private:
    const char* tag_;
    std::vector<Attribute> attributes_;
    std::string text_;
    std::vector<Element> children_;
};

/// `<tag class="style">text</tag>`
Element styled(const char* tag, std::string style, std::string text = {});

/// A table with a row of titles. The first cell of each later row is its heading.
Element table_of(const std::vector<std::vector<std::string>>& rows);

} // namespace shardscope::web
