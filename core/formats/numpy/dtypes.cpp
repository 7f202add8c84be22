#include "core/formats/numpy/dtypes.hpp"

#include "core/formats/codecs/utf8.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope::numpy {
namespace {

using enum DType;
using Code = std::pair<std::string_view, DType>;
constexpr auto codes = std::to_array<Code>({{"b1", Bool},
                                            {"i1", Int8},
                                            {"i2", Int16},
                                            {"i4", Int32},
                                            {"i8", Int64},
                                            {"u1", UInt8},
                                            {"u2", UInt16},
                                            {"u4", UInt32},
                                            {"u8", UInt64},
                                            {"f2", Float16},
                                            {"f4", Float32},
                                            {"f8", Float64},
                                            {"c8", Complex64},
                                            {"c16", Complex128}});

std::string_view without_order(std::string_view descr)
{
    return descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

std::optional<std::string> utf8_of(std::string_view utf32, bool big_endian)
{
    std::string text;
    for (ByteCursor cursor(utf32, "a string"); !cursor.rest().empty();) {
        const auto stored = cursor.number<std::uint32_t>();
        if (!append_utf8(text, big_endian ? __builtin_bswap32(stored) : stored)) {
            return std::nullopt;
        }
    }
    return text;
}

} // namespace

std::optional<ElementType> element_type(std::string_view descr)
{
    const auto* found = std::ranges::find(codes, without_order(descr), &Code::first);
    if (found == codes.end()) {
        return std::nullopt;
    }
    return ElementType{found->second, descr.starts_with('>')};
}

std::optional<std::string> descr_of(DType dtype)
{
    const auto* found = std::ranges::find(codes, dtype, &Code::second);
    if (found == codes.end()) {
        return std::nullopt;
    }
    return std::string(item_bytes(dtype) == 1 ? "|" : "<").append(found->first);
}

std::optional<std::vector<std::string>> strings_in(std::string_view data, std::string_view descr, std::int64_t count)
{
    const std::string_view code = without_order(descr);
    const bool is_unicode = code.starts_with('U');
    const std::int64_t length = is_unicode || code.starts_with('S') ? parse_integer(code.substr(1)).value_or(-1) : -1;
    const std::size_t unit = is_unicode ? 4 : 1;
    if (length < 0 || (length == 0 ? count > 1 : std::cmp_greater(count, data.size() / unit / length))) {
        return std::nullopt;
    }
    std::vector<std::string> items;
    for (std::int64_t i = 0; i < count; ++i) {
        const std::string_view stored = data.substr(i * length * unit, length * unit);
        auto item = is_unicode ? utf8_of(stored, descr.starts_with('>')) : std::string(stored);
        if (!item) {
            return std::nullopt;
        }
        item->erase(item->find_last_not_of('\0') + 1);
        items.push_back(*std::move(item));
    }
    return items;
}

Chunk array_chunk(ByteSourcePtr bytes, std::uint64_t offset_bytes, ElementType element, const Shape& shape,
                  bool fortran_order)
{
    Chunk chunk{.bytes = std::move(bytes),
                .offset_bytes = offset_bytes,
                .strides = dense_strides(fortran_order ? Shape(shape.rbegin(), shape.rend()) : shape)};
    if (fortran_order) {
        std::ranges::reverse(chunk.strides);
    }
    if (element.big_endian) {
        chunk.decode = byte_swapper(element.dtype);
    }
    return chunk;
}

} // namespace shardscope::numpy
