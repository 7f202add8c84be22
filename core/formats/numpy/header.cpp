#include "core/formats/numpy/header.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"

#include <map>

namespace shardscope::numpy {
namespace {

[[noreturn]] void fail_malformed()
{
    fail(ErrorKind::Corrupt, "its header is not a dict of descr, fortran_order and shape");
}

/// What `literal` has between `open` and `close`.
std::string_view inside(std::string_view literal, char open, char close)
{
    if (literal.size() < 2 || literal.front() != open || literal.back() != close) {
        fail_malformed();
    }
    return literal.substr(1, literal.size() - 2);
}

std::string_view unquoted(std::string_view literal)
{
    const char quote = literal.starts_with('"') ? '"' : '\'';
    return inside(literal, quote, quote);
}

/// Splits a Python literal at each `separator` that is outside quotes and brackets. One at the end is ignored.
std::vector<std::string_view> split_outer(std::string_view text, char separator)
{
    std::vector<std::string_view> parts;
    std::size_t start = 0;
    int depth = 0;
    char quote = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (quote != 0) {
            i += c == '\\' ? 1 : 0;
            quote = c == quote ? '\0' : quote;
        } else if (c == '\'' || c == '"') {
            quote = c;
        } else if (c == separator && depth == 0) {
            parts.push_back(trim(text.substr(start, i - start)));
            start = i + 1;
        } else {
            depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
        }
    }
    if (const std::string_view last = trim(text.substr(start)); !last.empty()) {
        parts.push_back(last);
    }
    return parts;
}

Header parse_header(std::string_view text)
{
    std::map<std::string_view, std::string_view> fields;
    for (const std::string_view field : split_outer(inside(trim(text.substr(0, text.rfind('\n'))), '{', '}'), ',')) {
        const auto pair = split_outer(field, ':');
        if (pair.size() != 2) {
            fail_malformed();
        }
        fields[unquoted(pair[0])] = pair[1];
    }
    const std::string_view descr = fields["descr"];
    const std::string_view order = fields["fortran_order"];
    const std::string_view shape = fields["shape"];
    if (fields.size() != 3 || (order != "True" && order != "False")) {
        fail_malformed();
    }
    Header header{.descr = std::string(descr.starts_with('[') ? descr : unquoted(descr)),
                  .fortran_order = order == "True"};
    for (const std::string_view digits : split_outer(inside(shape, '(', ')'), ',')) {
        // Python 2 ended a long integer with L.
        const auto size = parse_integer(digits.substr(0, digits.size() - (digits.ends_with('L') ? 1 : 0)));
        if (!size) {
            fail_malformed();
        }
        header.shape.push_back(*size);
    }
    validate(TensorType{DType::UInt8, header.shape});
    return header;
}

} // namespace

Header read_header(const ByteSource& file)
{
    constexpr std::uint64_t preamble_bytes = 12;
    const std::string preamble = file.read_string(0, std::min(preamble_bytes, file.size_bytes()));
    ByteCursor cursor(preamble, "its header");
    if (cursor.take(signature.size()) != signature) {
        fail(ErrorKind::Corrupt, "it does not start as a .npy file does");
    }
    const unsigned version = cursor.number<std::uint8_t>();
    if (version < 1 || version > 3) {
        fail(ErrorKind::Unsupported, "it is of .npy version {}, and only 1 to 3 are supported", version);
    }
    cursor.take(1);
    const std::uint64_t size_bytes = version == 1 ? cursor.number<std::uint16_t>() : cursor.number<std::uint32_t>();
    if (size_bytes > max_header_bytes) {
        fail(ErrorKind::Unsupported, "its header passes the limit of {}", format_bytes(max_header_bytes));
    }
    const std::uint64_t offset_bytes = preamble.size() - cursor.rest().size();
    if (offset_bytes + size_bytes > file.size_bytes()) {
        fail(Cause::Truncated, "it is truncated within its header; copy it again");
    }
    Header header = parse_header(file.read_string(offset_bytes, size_bytes));
    header.data_offset_bytes = offset_bytes + size_bytes;
    return header;
}

} // namespace shardscope::numpy
