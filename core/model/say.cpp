#include "core/model/say.hpp"

#include "core/model/address.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

using Part = Message::Part;

Message option_part(Part::Kind kind, std::string option, std::string value, const std::string& shown_value)
{
    std::string text = fmt::format("--{}{}{}", option, value.empty() ? "" : " ", value.empty() ? "" : shown_value);
    return {{{kind, std::move(text), std::move(option), std::move(value)}}, {}};
}

} // namespace

Message file_name(std::string name)
{
    name = without_secrets(name);
    std::vector<Part> parts{{Part::Kind::File, name, name}};
    return {std::move(parts), {.file = std::move(name)}};
}

Message leaf_name(std::string path)
{
    std::vector<Part> parts{{Part::Kind::Leaf, fmt::format("'{}'", path), path}};
    return {std::move(parts), {.leaf = std::move(path)}};
}

Message remedy(std::string option, std::string value)
{
    const std::string shown = shell_quote(value);
    return option_part(Part::Kind::Remedy, std::move(option), std::move(value), shown);
}

Message option_name(std::string option, std::string example)
{
    const std::string shown = example;
    return option_part(Part::Kind::Option, std::move(option), std::move(example), shown);
}

void MessageWriter::flush()
{
    if (pending_.size() > 0) {
        parts_.push_back({.text = fmt::to_string(pending_)});
        pending_.clear();
    }
}

void MessageWriter::add(const Message& message)
{
    flush();
    parts_.insert(parts_.end(), message.parts().begin(), message.parts().end());
    const Message::Facts& added = message.facts();
    const bool is_the_fault = facts_.cause == Cause::None && added.cause != Cause::None;
    if (is_the_fault) {
        facts_.cause = added.cause;
    }
    if (!added.file.empty() && (is_the_fault || facts_.file.empty())) {
        facts_.file = added.file;
    }
    if (added.leaf && (is_the_fault || !facts_.leaf)) {
        facts_.leaf = added.leaf;
    }
}

Message MessageWriter::finish(Cause cause)
{
    flush();
    if (cause != Cause::None) {
        facts_.cause = cause;
    }
    return {std::move(parts_), std::move(facts_)};
}

Message listed(std::span<const Message> shown, std::size_t total, std::string_view separator)
{
    MessageWriter writer;
    for (std::size_t i = 0; i < shown.size(); ++i) {
        writer.add(std::string(i == 0 ? "" : separator));
        writer.add(shown[i]);
    }
    if (total > shown.size()) {
        writer.add(" and " + count_of(total - shown.size(), "more", "more"));
    }
    return writer.finish();
}

Message reworded(const Message& message, const std::function<void(Part&)>& change)
{
    std::vector<Part> parts(message.parts().begin(), message.parts().end());
    std::ranges::for_each(parts, change);
    Message::Facts facts = message.facts();
    if (!facts.file.empty()) {
        Part file{Part::Kind::File, facts.file, facts.file};
        change(file);
        facts.file = std::move(file.name);
    }
    return {std::move(parts), std::move(facts)};
}

Message with_files_moved(const Message& message, std::string_view from, std::string_view to)
{
    return reworded(message, [&](Part& part) {
        if (part.kind != Part::Kind::File || from.empty() || !part.name.starts_with(from)) {
            return;
        }
        const std::string rest = part.name.substr(from.size());
        if (rest.starts_with('/') || (rest.empty() && !to.empty())) {
            part.text = part.name = to.empty() ? rest.substr(1) : std::string(to) + rest;
        }
    });
}

std::string encode_message(const Message& message)
{
    const auto& [cause, file, leaf] = message.facts();
    nlohmann::json fields = {cause, file, leaf.has_value(), leaf.value_or("")};
    for (const Part& part : message.parts()) {
        fields.push_back({part.kind, part.text, part.name, part.value});
    }
    std::string bytes; // CBOR, since a name need not be UTF-8.
    nlohmann::json::to_cbor(fields, bytes);
    return bytes;
}

Message decode_message(std::string_view bytes)
{
    const auto fields = nlohmann::json::from_cbor(bytes);
    Message::Facts facts{fields.at(0), fields.at(1)};
    if (fields.at(2).get<bool>()) {
        facts.leaf = fields.at(3).get<std::string>();
    }
    std::vector<Part> parts;
    for (auto part = fields.begin() + 4; part != fields.end(); ++part) {
        parts.push_back({part->at(0), part->at(1), part->at(2), part->at(3)});
    }
    return {std::move(parts), std::move(facts)};
}

std::string_view name_of(Cause cause)
{
    constexpr auto names =
        std::to_array<std::string_view>({"", "missing", "truncated", "unfinished", "checksum", "coverage", "malformed",
                                         "unsupported", "changed", "denied", "unavailable", "no-space", "empty"});
    return names.at(static_cast<std::size_t>(cause));
}

std::string_view name_of(Notice::Level level)
{
    constexpr auto names = std::to_array<std::string_view>({"note", "warning", "conflict"});
    return names.at(static_cast<std::size_t>(level));
}

Message detailed(const std::string& sentence, const Message& details)
{
    return details.text() == sentence ? details : Message(sentence);
}

std::vector<Notice> detailed(std::span<const std::string> sentences, std::span<const Notice> notices,
                             Notice::Level otherwise)
{
    std::vector<Notice> all;
    all.reserve(sentences.size());
    for (std::size_t i = 0; i < sentences.size(); ++i) {
        const bool is_same = i < notices.size() && notices[i].message.text() == sentences[i];
        all.push_back(is_same ? notices[i] : Notice{otherwise, sentences[i]});
    }
    return all;
}

} // namespace shardscope
