#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/python/bindings.hpp"

#include <algorithm>

namespace shardscope::python {
namespace {

nb::bytes to_bytes(const std::string& bytes)
{
    return nb::bytes(bytes.data(), bytes.size());
}

std::string from_bytes(nb::handle object)
{
    const auto bytes = nb::borrow<nb::bytes>(object);
    return {bytes.c_str(), bytes.size()};
}

nb::object attribute_of(const char* module, const char* name)
{
    return nb::module_::import_(module).attr(name);
}

nb::object empty_container(ContainerKind kind)
{
    switch (kind) {
    case ContainerKind::List: return nb::list();
    case ContainerKind::Tuple: return nb::tuple();
    case ContainerKind::Set: return nb::set();
    case ContainerKind::OrderedDict: return attribute_of("collections", "OrderedDict")();
    default: return nb::dict();
    }
}

nb::object string_array(const StringArray& strings)
{
    const bool is_text = std::ranges::all_of(strings.items, is_utf8);
    nb::list items;
    for (const std::string& item : strings.items) {
        items.append(is_text ? nb::object(to_text(item)) : nb::object(to_bytes(item)));
    }
    return attribute_of("numpy", "array")(items, "object").attr("reshape")(strings.shape);
}

StringArray to_string_array(nb::handle array)
{
    StringArray strings{nb::cast<Shape>(array.attr("shape"))};
    for (const nb::handle item : array.attr("flat")) {
        if (!nb::isinstance<nb::str>(item) && !nb::isinstance<nb::bytes>(item)) {
            fail(ErrorKind::Usage, "an array of objects can hold only strings, not {}", nb::inst_name(item).c_str());
        }
        strings.items.push_back(from_bytes(nb::isinstance<nb::str>(item) ? item.attr("encode")() : nb::borrow(item)));
    }
    return strings;
}

} // namespace

nb::str to_text(std::string_view text)
{
    PyObject* const decoded = PyUnicode_DecodeUTF8(std::to_address(text.begin()), std::ssize(text), "surrogateescape");
    if (decoded == nullptr) {
        throw nb::python_error();
    }
    return nb::steal<nb::str>(decoded);
}

nb::object to_python(const Value& value)
{
    return std::visit(
        []<typename Held>(const Held& held) -> nb::object {
            if constexpr (std::is_same_v<Held, std::monostate>) {
                return nb::none();
            } else if constexpr (std::is_same_v<Held, BigInteger>) {
                return attribute_of("builtins", "int")(held.decimal);
            } else if constexpr (std::is_same_v<Held, Bytes>) {
                return to_bytes(held.data);
            } else if constexpr (std::is_same_v<Held, StringArray>) {
                return string_array(held);
            } else if constexpr (std::is_same_v<Held, EmptyContainer>) {
                return empty_container(held.kind);
            } else {
                return nb::cast(held);
            }
        },
        value);
}

Value to_value(nb::handle object)
{
    PyObject* const raw = object.ptr();
    if (object.is_none()) {
        return {};
    }
    if (PyBool_Check(raw)) {
        return raw == Py_True;
    }
    if (PyLong_Check(raw)) {
        const std::string decimal = nb::str(attribute_of("builtins", "int")(object)).c_str();
        const auto small = parse_integer(decimal);
        return small ? Value(*small) : Value(BigInteger{decimal});
    }
    if (PyFloat_Check(raw)) {
        return PyFloat_AsDouble(raw);
    }
    if (PyUnicode_Check(raw)) {
        return from_bytes(object.attr("encode")());
    }
    if (PyBytes_Check(raw)) {
        return Bytes{from_bytes(object)};
    }
    if (nb::isinstance(object, attribute_of("numpy", "ndarray"))) {
        return to_string_array(object);
    }
    fail(ErrorKind::Usage,
         "a {} cannot be saved, since nothing is pickled; use tensors, numbers, strings, bytes, and dicts and lists of "
         "them",
         nb::inst_name(object).c_str());
}

DType parse_dtype(std::string_view name)
{
    const auto dtype = dtype_named(name);
    if (!dtype) {
        fail(ErrorKind::Unsupported, "the dtype {} is not supported", name);
    }
    return *dtype;
}

} // namespace shardscope::python
