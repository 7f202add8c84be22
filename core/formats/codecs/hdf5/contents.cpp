#include "core/formats/codecs/hdf5/contents.hpp"

#include "core/formats/codecs/hdf5/input.hpp"
#include "core/formats/codecs/hdf5/types.hpp"
#include "core/formats/kit/number_value.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"

namespace shardscope::hdf5 {
namespace {

std::vector<std::pair<Handle, NumberType>> known_types()
{
    std::vector<std::pair<Handle, NumberType>> known;
    for (const DType dtype : all_dtypes()) {
        if (is_stored_as_bytes(dtype)) {
            continue;
        }
        known.emplace_back(type_for(dtype), NumberType{dtype, false});
        if (dtype != DType::Bool) {
            known.emplace_back(type_for(dtype), NumberType{dtype, true});
            check(H5Tset_order(known.back().first, H5T_ORDER_BE));
        }
    }
    return known;
}

void read_whole(hid_t object, hid_t type, void* out)
{
    check(H5Iget_type(object) == H5I_ATTR ? H5Aread(object, type, out)
                                          : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, out));
}

[[noreturn]] void fail_too_large()
{
    fail(ErrorKind::Unsupported, "it passes the limit of {} or {} for a value", count_of(max_value_items, "item"),
         format_bytes(max_value_bytes));
}

std::string read_fixed(hid_t object, hid_t type, std::size_t count)
{
    if (count * H5Tget_size(type) > max_value_bytes) {
        fail_too_large();
    }
    std::string bytes(count * H5Tget_size(type), '\0');
    read_whole(object, type, bytes.data());
    return bytes;
}

std::vector<std::string> read_strings(hid_t object, hid_t type, std::size_t count)
{
    std::vector<std::string> items;
    if (count == 0) {
        return items;
    }
    if (check(H5Tis_variable_str(type)) > 0) {
        std::vector<char*> starts(count);
        read_whole(object, type, static_cast<void*>(starts.data()));
        std::uint64_t total_bytes = 0;
        for (char* const start : starts) {
            total_bytes += items.emplace_back(start != nullptr ? start : "").size();
            H5free_memory(start);
        }
        if (total_bytes > max_value_bytes) {
            fail_too_large();
        }
        return items;
    }
    const std::string bytes = read_fixed(object, type, count);
    const std::size_t width = bytes.size() / count;
    const H5T_str_t padding = H5Tget_strpad(type);
    for (std::size_t i = 0; i < count; ++i) {
        const std::string_view item = std::string_view(bytes).substr(i * width, width);
        items.emplace_back(item.substr(0, padding == H5T_STR_NULLTERM
                                              ? item.find('\0')
                                              : item.find_last_not_of(padding == H5T_STR_SPACEPAD ? ' ' : '\0') + 1));
    }
    return items;
}

} // namespace

std::optional<NumberType> number_type_of(hid_t type)
{
    static const auto known = known_types();
    for (const auto& [candidate, number] : known) {
        if (H5Tequal(type, candidate) > 0) {
            return number;
        }
    }
    return H5Tget_class(type) == H5T_ENUM ? number_type_of(Handle(H5Tget_super(type))) : std::nullopt;
}

bool has_pointers(hid_t type)
{
    switch (H5Tget_class(type)) {
    case H5T_VLEN:
    case H5T_REFERENCE: return true;
    case H5T_STRING: return H5Tis_variable_str(type) != 0;
    case H5T_ARRAY: return has_pointers(Handle(H5Tget_super(type)));
    case H5T_COMPOUND:
        for (int i = 0; i < H5Tget_nmembers(type); ++i) {
            if (has_pointers(Handle(H5Tget_member_type(type, i)))) {
                return true;
            }
        }
        return false;
    default: return false;
    }
}

Value read_value(hid_t object, hid_t type, hid_t space)
{
    if (H5Sget_simple_extent_type(space) == H5S_NULL) {
        return {};
    }
    const Shape shape = shape_of(space);
    const std::int64_t count = element_count(shape);
    if (count > max_value_items) {
        fail_too_large();
    }
    if (H5Tget_class(type) == H5T_STRING) {
        auto items = read_strings(object, type, count);
        return shape.empty() ? text_or_bytes(std::move(items.front())) : StringArray{shape, std::move(items)};
    }
    if (has_pointers(type)) {
        fail(ErrorKind::Unsupported, "it holds references or items of variable length, which are not supported");
    }
    std::string bytes = read_fixed(object, type, count);
    const auto number = number_type_of(type);
    if (!number) {
        return Bytes{std::move(bytes)};
    }
    if (const auto swap = number->is_big_endian ? byte_swapper(number->dtype) : nullptr) {
        swap(std::as_writable_bytes(std::span(bytes)));
    }
    return value_of_numbers({number->dtype, shape}, bytes);
}

std::vector<std::pair<std::string, Value>> attributes_of(hid_t object)
{
    std::vector<std::pair<std::string, Value>> attributes;
    check(H5Aiterate2(
        object, H5_INDEX_NAME, H5_ITER_INC, nullptr,
        [](hid_t /*object*/, const char* name, const H5A_info_t* /*info*/, void* list) -> herr_t {
            static_cast<decltype(attributes)*>(list)->emplace_back(name, Value{});
            return 0;
        },
        &attributes));
    for (auto& [name, value] : attributes) {
        try {
            const Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
            value = read_value(attribute, Handle(H5Aget_type(attribute)), Handle(H5Aget_space(attribute)));
        } catch (const Error& error) {
            value = fmt::format("(not read: {})", error.what());
        }
    }
    return attributes;
}

} // namespace shardscope::hdf5
