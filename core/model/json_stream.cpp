#include "core/model/json_stream.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace shardscope {
namespace {

class LineWriter {
public:
    LineWriter(std::span<const StreamedList> lists, const TextSink& sink) : lists_(lists), sink_(sink) {}

    void write(const Json& object, std::initializer_list<std::string_view> first)
    {
        add_object(object, first, "\n  ");
        sink_(text_.append("\n"));
    }

private:
    void add_object(const Json& object, std::initializer_list<std::string_view> first, const std::string& indent)
    {
        std::vector<std::string> keys(first.begin(), first.end());
        for (const auto& [key, member] : object.items()) {
            if (std::ranges::count(first, key) == 0) {
                keys.push_back(key);
            }
        }
        for (const std::string& key : keys) {
            const Json& member = object.at(key);
            append_json_string(text_.append(&key == &keys.front() ? "{" : ",").append(indent), key);
            text_ += ": ";
            if (member.is_object() && !member.empty() && first.size() > 0) {
                add_object(member, {}, indent + "  ");
            } else if (const auto list = std::ranges::find(lists_, &member, &StreamedList::place);
                       list != lists_.end()) {
                add_list(*list, indent);
            } else if (member.is_array()) {
                add_list({&member, member.size(), [&](std::string& text, std::size_t i) { text += member[i].dump(); }},
                         indent);
            } else {
                text_ += member.dump();
            }
        }
        text_.append(indent, 0, indent.size() - 2).append("}");
    }

    void add_list(const StreamedList& list, const std::string& indent)
    {
        constexpr std::size_t part_bytes = std::size_t{256} << 10U;
        text_ += '[';
        for (std::size_t i = 0; i < list.size; ++i) {
            list.append_item(text_.append(indent).append("  "), i);
            text_ += i + 1 < list.size ? std::string_view(",") : indent;
            if (text_.size() >= part_bytes) {
                sink_(text_);
                text_.clear();
            }
        }
        text_ += ']';
    }

    std::span<const StreamedList> lists_;
    const TextSink& sink_;
    std::string text_;
};

} // namespace

void write_json_in_lines(const Json& object, std::initializer_list<std::string_view> first,
                         std::span<const StreamedList> lists, const TextSink& sink)
{
    LineWriter(lists, sink).write(object, first);
}

void append_json_string(std::string& text, std::string_view string)
{
    if (std::ranges::all_of(string, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
        text.append(1, '"').append(string).append(1, '"');
    } else {
        text += Json(string).dump();
    }
}

} // namespace shardscope
