#include "core/formats/kit/number_value.hpp"

#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"

namespace shardscope {

Value value_of_numbers(const TensorType& type, std::string_view bytes)
{
    const auto* const first = reinterpret_cast<const std::byte*>(bytes.data());
    if (!type.shape.empty()) {
        const std::size_t item = item_bytes(type.dtype);
        StringArray array{type.shape};
        array.items.reserve(bytes.size() / item);
        for (std::size_t at = 0; at < bytes.size(); at += item) {
            array.items.push_back(format_element(type.dtype, first + at));
        }
        return array;
    }
    std::string text = format_element(type.dtype, first);
    switch (class_of(type.dtype)) {
    case DTypeClass::Bool: return bytes.front() != 0;
    case DTypeClass::Float: return to_double(type.dtype, first);
    case DTypeClass::Signed:
    case DTypeClass::Unsigned:
        if (const auto number = parse_integer(text)) {
            return *number;
        }
        return BigInteger{std::move(text)};
    default: return text;
    }
}

} // namespace shardscope
