#pragma once

#include "core/model/box.hpp"

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace shardscope {

enum class ContainerKind : std::uint8_t { Dict, OrderedDict, List, Tuple, Set, Object };

std::string_view name_of(ContainerKind kind);
std::optional<ContainerKind> container_kind_named(std::string_view name);

/// An integer outside int64.
struct BigInteger {
    std::string decimal;
    bool operator==(const BigInteger&) const = default;
};

struct Bytes {
    std::string data;
    bool operator==(const Bytes&) const = default;
};

/// The items are in C order, and need not be UTF-8.
struct StringArray {
    Shape shape;
    std::vector<std::string> items;
    bool operator==(const StringArray&) const = default;
};

/// A container with nothing in it is a leaf, so that it keeps its place and can be made a Placeholder.
struct EmptyContainer {
    ContainerKind kind = ContainerKind::Dict;
    bool operator==(const EmptyContainer&) const = default;
};

/// Small data that is held in the tree itself. std::monostate is null, and a std::string is UTF-8.
using Value = std::variant<std::monostate, bool, std::int64_t, BigInteger, double, std::string, Bytes, StringArray,
                           EmptyContainer>;

/// A string if `text` is UTF-8, else Bytes.
Value text_or_bytes(std::string text);

/// "null", "bool", "int", "float", "str", "bytes", "str[3]", "dict", ...
std::string type_name(const Value& value);

/// One printable line, cut with an ellipsis after about `max_length` bytes.
std::string describe(const Value& value, std::size_t max_length = 80);

/// The nearest plain JSON, as text because an integer may have any size. NaN and the infinities are the strings
/// "nan", "inf" and "-inf", and bytes are {"hex": "…"}.
std::string plain_json(const Value& value);

} // namespace shardscope
