#include "core/formats/codecs/pickle/from_json.hpp"

#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>

#include <charconv>

namespace shardscope::pickle {
namespace {

/// With each long integer as {"int": digits}, since the parser would round it.
std::string with_long_integers_tagged(std::string_view json)
{
    constexpr std::size_t longest_safe_digits = 18;
    std::string tagged;
    bool in_string = false;
    for (std::size_t at = 0; at < json.size();) {
        const std::string_view number =
            in_string ? "" : json.substr(at, json.find_first_not_of("-0123456789", at) - at);
        const std::size_t length = std::max<std::size_t>(number.size(), json[at] == '\\' ? 2 : 1);
        if (number.size() > longest_safe_digits) {
            tagged += fmt::format(R"({{"int":"{}"}})", number);
        } else {
            tagged += json.substr(at, length);
        }
        in_string = in_string != (json[at] == '"');
        at += length;
    }
    return tagged;
}

const std::string& text_of(const Json& json)
{
    return json.get_ref<const std::string&>();
}

class JsonEmitter {
public:
    JsonEmitter(Emitter& out, const EmitStorage& storage) : out_(out), storage_(storage) {}

    void emit(const Json& json)
    {
        if (json.is_null()) {
            out_.op(Op::None);
        } else if (json.is_boolean()) {
            out_.boolean(json.get<bool>());
        } else if (json.is_number()) {
            out_.integer(json_integer(json));
        } else if (json.is_string()) {
            out_.string(text_of(json));
        } else if (json.is_array()) {
            out_.op(Op::EmptyList);
            fill(Op::Appends, json);
        } else if (json.size() == 1) {
            emit_tagged(json.begin().key(), json.begin().value());
        } else if (json.contains("storage") && storage_) {
            storage_(text_of(json.at("storage")), json_integer(json.at("size_bytes")));
        } else {
            emit_object(json);
        }
    }

private:
    void emit_all(const Json& array)
    {
        for (const Json& item : json_array(array)) {
            emit(item);
        }
    }

    void fill(Op how, const Json& members)
    {
        if (how == Op::SetItems && members.size() % 2 != 0) {
            fail(ErrorKind::Corrupt, "it holds a key with no value");
        }
        out_.fill(how, [&] { emit_all(members); });
    }

    void emit_tagged(const std::string& tag, const Json& content)
    {
        if (tag == "tuple") {
            out_.tuple([&] { emit_all(content); });
        } else if (tag == "set" || tag == "frozenset") {
            out_.call("builtins." + tag, [&] { emit(json_array(content)); });
        } else if (tag == "dict") {
            out_.op(Op::EmptyDict);
            fill(Op::SetItems, content);
        } else if (tag == "global") {
            out_.global(text_of(content));
        } else if (tag == "int") {
            out_.big_integer(text_of(content));
        } else {
            emit_spelt(tag, text_of(content));
        }
    }

    void emit_spelt(const std::string& tag, const std::string& text)
    {
        double number = 0;
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
        if (tag == "float" && error == std::errc() && end == text.data() + text.size()) {
            out_.real(number);
        } else if (const auto bytes = tag == "bytes" ? from_hex(text) : std::nullopt) {
            out_.bytes(*bytes);
        } else {
            fail(ErrorKind::Corrupt, "it holds an invalid '{}'", tag.substr(0, 60));
        }
    }

    void emit_object(const Json& json)
    {
        const bool is_new = json.contains("new");
        emit(json.at(is_new ? "new" : "call"));
        out_.tuple([&] { emit_all(json.at("arguments")); });
        out_.op(is_new ? Op::NewObject : Op::Reduce);
        fill(Op::Appends, json.at("items"));
        fill(Op::SetItems, json.at("entries"));
        if (!json.at("state").is_null()) {
            emit(json.at("state"));
            out_.op(Op::Build);
        }
    }

    Emitter& out_;
    const EmitStorage& storage_;
};

} // namespace

void emit_tagged_json(Emitter& out, std::string_view json, const EmitStorage& storage)
{
    interpret_json("the record of its Python object",
                   [&] { JsonEmitter(out, storage).emit(parse_json(with_long_integers_tagged(json))); });
}

} // namespace shardscope::pickle
