#include "core/model/message.hpp"

#include "core/model/text.hpp"

namespace shardscope {

struct Message::Body {
    std::vector<Part> parts;
    Facts facts;
    std::string text;
};

Message::Message(std::string text)
{
    if (!text.empty()) {
        *this = Message({{.text = std::move(text)}}, {});
    }
}

Message::Message(std::vector<Part> parts, Facts facts)
{
    std::string whole;
    for (Part& part : parts) {
        part.text = printable(part.text);
        whole += part.text;
    }
    body_ = std::make_shared<const Body>(Body{std::move(parts), std::move(facts), std::move(whole)});
}

const Message::Body& Message::body() const
{
    static const Body nothing;
    return body_ ? *body_ : nothing;
}

const std::string& Message::text() const
{
    return body().text;
}

std::span<const Message::Part> Message::parts() const
{
    return body().parts;
}

const Message::Facts& Message::facts() const
{
    return body().facts;
}

std::vector<Remedy> Message::remedies() const
{
    std::vector<Remedy> found;
    for (const Part& part : parts()) {
        if (part.kind == Part::Kind::Remedy) {
            found.push_back({part.name, part.value});
        }
    }
    return found;
}

} // namespace shardscope
