#include "gui/web/render/element.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::web {
namespace {

void append_escaped(std::string& html, std::string_view text)
{
    for (const char letter : text) {
        switch (letter) {
        case '&': html += "&amp;"; break;
        case '<': html += "&lt;"; break;
        case '>': html += "&gt;"; break;
        case '"': html += "&quot;"; break;
        default: html += letter;
        }
    }
}

} // namespace

Element& Element::set(const char* name, std::string value)
{
    attributes_.emplace_back(name, std::move(value));
    return *this;
}

Element& Element::add(Element child)
{
    return children_.emplace_back(std::move(child));
}

Json Element::json() const
{
    Json attributes = Json::object();
    for (const auto& [name, value] : attributes_) {
        attributes[name] = value;
    }
    Json list = Json::array({tag_, std::move(attributes), text_});
    for (const Element& child : children_) {
        list.push_back(child.json());
    }
    return list;
}

void Element::append_html(std::string& html) const
{
    html.append("<").append(tag_);
    for (const auto& [name, value] : attributes_) {
        html.append(" ").append(name).append("=\"");
        append_escaped(html, value);
        html += '"';
    }
    html += '>';
    append_escaped(html, text_);
    for (const Element& child : children_) {
        child.append_html(html);
    }
    html.append("</").append(tag_).append(">");
}

Element styled(const char* tag, std::string style, std::string text)
{
    return Element(tag, {{"class", std::move(style)}}, std::move(text));
}

Element table_of(const std::vector<std::vector<std::string>>& rows)
{
    Element table("table");
    for (const auto& cells : rows) {
        Element& row = table.add(Element("tr"));
        for (const std::string& cell : cells) {
            if (&cells == &rows.front() || &cell == &cells.front()) {
                row.add(Element("th", {{"scope", &cells == &rows.front() ? "col" : "row"}}, cell));
            } else {
                row.add(Element("td", {}, cell));
            }
        }
    }
    return table;
}

} // namespace shardscope::web
