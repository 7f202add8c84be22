#include "core/model/json.hpp"

#include "core/model/fail.hpp"
#include "core/model/json_stream.hpp"

#include <nlohmann/json.hpp>

#include <map>
#include <set>

namespace shardscope {
namespace {

/// The library's sentence without its "[json.exception…] " tag, and without a long quotation.
std::string_view reason(const Json::exception& error)
{
    constexpr std::size_t longest = 200;
    const std::string_view text = error.what();
    return text.substr(text.find("] ") + 2, longest);
}

/// Calls `visit(depth, string)` for each string, quotes included, that is followed by a colon, and `open(depth)` at
/// the start of each object.
template <typename Visit>
void scan_keys(std::string_view text, const Visit& visit, const std::function<void(int)>& open = {})
{
    int depth = 0;
    std::string_view last_string;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (c == '"') {
            const std::size_t begin = i;
            for (++i; i < text.size() && text[i] != '"'; ++i) {
                i += text[i] == '\\' ? 1 : 0;
            }
            last_string = text.substr(begin, i + 1 - begin);
        } else if (c == ':') {
            visit(depth, last_string);
        } else if (c == '}' || c == ']') {
            --depth;
        } else if ((c == '{' || c == '[') && ++depth > max_json_depth) {
            fail(ErrorKind::Unsupported, "its JSON is nested deeper than the limit of {}", max_json_depth);
        } else if (c == '{' && open) {
            open(depth);
        }
    }
}

std::string key_from(std::string_view quoted)
{
    return quoted.find('\\') == std::string_view::npos ? std::string(quoted.substr(1, quoted.size() - 2))
                                                       : Json::parse(quoted).get<std::string>();
}

/// `text` is valid JSON. A callback to the library's parser could do this, but makes it quadratic in a list of objects.
void require_unique_keys(std::string_view text)
{
    std::map<int, std::set<std::string>> keys_by_depth;
    const auto see = [&](int depth, std::string_view quoted) {
        if (!keys_by_depth[depth].insert(key_from(quoted)).second) {
            fail(ErrorKind::Corrupt, "the key {} occurs twice in one object", Json(key_from(quoted)).dump());
        }
    };
    scan_keys(text, see, [&](int depth) { keys_by_depth[depth].clear(); });
}

} // namespace

Json parse_json(std::string_view text, JsonKeys keys)
{
    // The parser is iterative, but copying and printing a value recurse.
    scan_keys(text, [](int /*depth*/, std::string_view /*key*/) {});
    try {
        Json json = Json::parse(text);
        if (keys == JsonKeys::Unique) {
            require_unique_keys(text);
        }
        return json;
    } catch (const Json::exception& error) {
        fail(ErrorKind::Corrupt, "it is not valid JSON ({})", reason(error));
    }
}

std::vector<std::string> json_keys_in_order(std::string_view text, std::string_view member)
{
    std::vector<std::string> keys;
    bool inside = false;
    scan_keys(text, [&](int depth, std::string_view quoted) {
        if (member.empty() ? depth == 1 : inside && depth == 2) {
            keys.push_back(key_from(quoted));
        } else if (depth == 1) {
            inside = key_from(quoted) == member;
        }
    });
    return keys;
}

void interpret_json(const Message& name, const std::function<void()>& body)
{
    try {
        with_context(name, body);
    } catch (const Json::exception& error) {
        fail(ErrorKind::Corrupt, "{}: its JSON does not have the expected form ({})", name, reason(error));
    }
}

std::string json_in_lines(const Json& object, std::initializer_list<std::string_view> first)
{
    std::string text;
    write_json_in_lines(object, first, {}, [&](std::string_view part) { text += part; });
    return text;
}

std::int64_t json_integer(const Json& number)
{
    if (!number.is_number_integer() || (number.is_number_unsigned() && number.get<std::uint64_t>() > INT64_MAX)) {
        fail(ErrorKind::Corrupt, "expected a 64-bit integer, but found {:.40}", number.dump());
    }
    return number.get<std::int64_t>();
}

int json_int(const Json& number)
{
    const std::int64_t wide = json_integer(number);
    if (!std::in_range<int>(wide)) {
        fail(ErrorKind::Corrupt, "expected a 32-bit integer, but found {}", wide);
    }
    return static_cast<int>(wide);
}

std::vector<std::int64_t> json_integers(const Json& array)
{
    std::vector<std::int64_t> numbers;
    numbers.reserve(array.size());
    for (const Json& number : json_array(array)) {
        numbers.push_back(json_integer(number));
    }
    return numbers;
}

const Json& json_array(const Json& array)
{
    if (!array.is_array()) {
        fail(ErrorKind::Corrupt, "expected a list, but found {:.40}", array.dump());
    }
    return array; // NOLINT(bugprone-return-const-ref-from-parameter): callers pass members of a document
}

} // namespace shardscope
