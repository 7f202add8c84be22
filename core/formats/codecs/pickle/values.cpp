#include "core/formats/codecs/pickle/values.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

namespace shardscope::pickle {
namespace {

constexpr int max_json_depth = 32;

std::string decimal_of(std::string_view twos_complement)
{
    if (twos_complement.size() > max_integer_bytes) {
        fail(ErrorKind::Unsupported, "it holds an integer of {} bytes, and the limit is {}", twos_complement.size(),
             max_integer_bytes);
    }
    const bool negative = static_cast<signed char>(twos_complement.back()) < 0;
    constexpr std::uint64_t base = 1'000'000'000;
    std::vector<std::uint64_t> groups{0};
    const auto multiply_add = [&](std::uint64_t factor, std::uint64_t carry) {
        for (std::uint64_t& group : groups) {
            carry += group * factor;
            group = carry % base;
            carry /= base;
        }
        if (carry != 0) {
            groups.push_back(carry);
        }
    };
    for (std::size_t i = twos_complement.size(); i-- > 0;) {
        multiply_add(256, static_cast<std::uint8_t>(negative ? ~twos_complement[i] : twos_complement[i]));
    }
    multiply_add(1, negative ? 1 : 0);
    std::string decimal = fmt::format("{}{}", negative ? "-" : "", groups.back());
    for (std::size_t i = groups.size() - 1; i-- > 0;) {
        decimal += fmt::format("{:09}", groups[i]);
    }
    return decimal;
}

class JsonWriter {
public:
    JsonWriter(std::string& json, std::size_t limit_bytes, const DescribePersistent& persistent)
        : json_(json), limit_bytes_(limit_bytes), persistent_(persistent)
    {
    }

    bool write(Node node, int depth)
    {
        if (depth > max_json_depth || json_.size() > limit_bytes_) {
            return false;
        }
        if (const auto value = plain_value(node)) {
            return write_value(*value);
        }
        switch (node.kind()) {
        case Kind::List: return list("", node.items(), depth);
        case Kind::Tuple: return list(R"({"tuple":)", node.items(), depth) && put("}");
        case Kind::Set: return list(R"({"set":)", node.items(), depth) && put("}");
        case Kind::FrozenSet: return list(R"({"frozenset":)", node.items(), depth) && put("}");
        case Kind::Dict: return list(R"({"dict":)", node.entries(), depth) && put("}");
        case Kind::Global: return put(R"({"global":)") && put(plain_json(std::string(node.name()))) && put("}");
        case Kind::Persistent: return persistent_ && put(persistent_(node));
        default:
            return put(node.is_new_object() ? R"({"new":)" : R"({"call":)") && write(node.callable(), depth + 1) &&
                   list(R"(,"arguments":)", node.arguments(), depth) && list(R"(,"items":)", node.items(), depth) &&
                   list(R"(,"entries":)", node.entries(), depth) && put(R"(,"state":)") &&
                   write(node.state(), depth + 1) && put("}");
        }
    }

private:
    bool put(std::string_view text)
    {
        json_ += text;
        return json_.size() <= limit_bytes_;
    }

    bool write_value(const Value& value)
    {
        if (const auto* number = std::get_if<double>(&value)) {
            return put(fmt::format(R"({{"float":"{}"}})", *number));
        }
        if (const auto* bytes = std::get_if<Bytes>(&value)) {
            return put(fmt::format(R"({{"bytes":"{}"}})", to_hex(bytes->data)));
        }
        return put(plain_json(value));
    }

    bool list(std::string_view before, Items items, int depth)
    {
        json_.append(before) += '[';
        for (std::size_t i = 0; i < items.size(); ++i) {
            if (!put(i == 0 ? "" : ",") || !write(items[i], depth + 1)) {
                return false;
            }
        }
        return put("]");
    }

    std::string& json_;
    std::size_t limit_bytes_;
    const DescribePersistent& persistent_;
};

/// Bytes as protocol 2 spells them, which has no opcode for them, or as later protocols do.
} // namespace

std::optional<std::string> latin1_of(std::string_view utf8)
{
    std::string bytes;
    bytes.reserve(utf8.size());
    for (std::size_t i = 0; i < utf8.size(); ++i) {
        const auto lead = static_cast<std::uint8_t>(utf8[i]);
        if (lead < 0x80) {
            bytes += utf8[i];
        } else if ((lead == 0xC2 || lead == 0xC3) && i + 1 < utf8.size() && (utf8[i + 1] & 0xC0) == 0x80) {
            bytes += static_cast<char>(lead << 6U | (utf8[++i] & 0x3F));
        } else {
            return std::nullopt;
        }
    }
    return bytes;
}

Node without_bytearray(Node node)
{
    const bool wraps = node.is(Kind::Object) && node.name() == "builtins.bytearray" && node.arguments().size() == 1;
    return wraps ? node.arguments()[0] : node;
}

std::optional<Node> latin1_text_of(Node node)
{
    node = without_bytearray(node);
    if (!node.is(Kind::Object) || (node.name() != "_codecs.encode" && node.name() != "builtins.bytearray")) {
        return std::nullopt;
    }
    const Items arguments = node.arguments();
    const bool is_latin1 = arguments.size() == 2 && arguments[0].is(Kind::String) && arguments[1].is(Kind::String) &&
                           (arguments[1].text() == "latin1" || arguments[1].text() == "latin-1");
    return is_latin1 ? std::optional(arguments[0]) : std::nullopt;
}

std::optional<std::string> bytes_in(Node node)
{
    if (const auto text = latin1_text_of(node)) {
        return latin1_of(text->text());
    }
    node = without_bytearray(node);
    if (node.is(Kind::Bytes) || node.is(Kind::ByteArray)) {
        return std::string(node.text());
    }
    const bool is_empty = node.is(Kind::Object) && node.arguments().empty() &&
                          (node.name() == "builtins.bytes" || node.name() == "builtins.bytearray");
    return is_empty ? std::optional(std::string()) : std::nullopt;
}

std::optional<Value> plain_value(Node node)
{
    switch (node.kind()) {
    case Kind::None: return Value();
    case Kind::Bool: return Value(node.boolean());
    case Kind::Int: return Value(node.integer());
    case Kind::BigInt: return BigInteger{decimal_of(node.text())};
    case Kind::Float: return Value(node.real());
    case Kind::String: return text_or_bytes(std::string(node.text()));
    default:
        if (auto bytes = bytes_in(node)) {
            return Bytes{*std::move(bytes)};
        }
        return std::nullopt;
    }
}

bool append_tagged_json(std::string& json, Node node, std::size_t limit_bytes, const DescribePersistent& persistent)
{
    return JsonWriter(json, limit_bytes, persistent).write(node, 0);
}

} // namespace shardscope::pickle
