#include "core/formats/torch/numpy_objects.hpp"

#include "core/formats/codecs/pickle/stored_bytes.hpp"
#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/numpy/dtypes.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope::torch {
namespace {

using pickle::Items;
using pickle::Kind;
using pickle::Node;

/// NumPy 2 renamed numpy.core to numpy._core.
bool calls(Node node, std::string_view function)
{
    const std::string_view name = node.name();
    return node.is(Kind::Object) && name.ends_with(function) &&
           (name.starts_with("numpy.core.") || name.starts_with("numpy._core."));
}

/// "<f4", or "bfloat16" for a type of ml_dtypes; empty if `dtype` is neither.
std::string descr_of(Node dtype)
{
    if (!dtype.is(Kind::Object) || dtype.name() != "numpy.dtype" || !dtype.state().is(Kind::Tuple)) {
        return {};
    }
    constexpr std::string_view extension = "ml_dtypes.";
    constexpr std::size_t max_code_bytes = 32;
    const Node code = dtype.arguments()[0];
    const std::string_view order = dtype.state().items()[1].text();
    if (code.name().starts_with(extension) && order != ">") {
        return std::string(code.name().substr(extension.size()));
    }
    if (!code.is(Kind::String) || order.size() + code.text().size() > max_code_bytes) {
        return {};
    }
    return std::string(order).append(code.text());
}

std::optional<numpy::ElementType> element_of(const std::string& descr)
{
    const auto extended = shardscope::dtype_named(descr);
    return extended ? numpy::ElementType{*extended} : numpy::element_type(descr);
}

/// Python 2 kept bytes in strings.
std::string data_in(Node node)
{
    auto bytes = pickle::bytes_in(node);
    return bytes ? *std::move(bytes) : std::string(node.text());
}

void require_size(const std::string& data, const TensorType& type)
{
    if (data.size() != type.size_bytes()) {
        fail(ErrorKind::Corrupt, "a NumPy {} needs {} bytes, but has {}", describe(type), type.size_bytes(),
             data.size());
    }
}

std::optional<SavedTensor> array_of(Node dtype, Node shape, bool fortran_order, Node data, const Message& file_name)
{
    const auto element = element_of(descr_of(dtype));
    if (!element) {
        return std::nullopt;
    }
    const TensorType type{element->dtype, shape.integers()};
    validate(type);
    return SavedTensor{type, numpy::array_chunk(pickle::stored_bytes(data, type.size_bytes(), file_name), 0, *element,
                                                type.shape, fortran_order)};
}

/// As ndarray.transpose does.
void transpose(SavedTensor& array, const Shape& axes)
{
    Shape identity(array.type.shape.size());
    std::iota(identity.begin(), identity.end(), 0);
    if (!std::ranges::is_permutation(axes, identity)) {
        fail(ErrorKind::Corrupt, "the axis order of a NumPy {} is impossible", describe(array.type));
    }
    const SavedTensor stored = array;
    for (std::size_t d = 0; d < axes.size(); ++d) {
        array.type.shape[d] = stored.type.shape[axes[d]];
        array.chunk.strides[d] = stored.chunk.strides[axes[d]];
    }
}

std::optional<Value> number_in(std::string data, numpy::ElementType element)
{
    require_size(data, {element.dtype, {}});
    if (element.big_endian) {
        std::ranges::reverse(data);
    }
    const std::byte* bytes = bytes_of(data).data();
    switch (class_of(element.dtype)) {
    case DTypeClass::Bool: return Value(data[0] != 0);
    case DTypeClass::Float: return Value(to_double(element.dtype, bytes));
    case DTypeClass::Signed:
    case DTypeClass::Unsigned: {
        const std::string decimal = format_element(element.dtype, bytes);
        const auto number = parse_integer(decimal);
        return number ? Value(*number) : BigInteger{decimal};
    }
    default: return std::nullopt;
    }
}

/// What ndarray.__setstate__ gets: a version, the shape, the dtype, the order and the data. JAX passes it on.
std::optional<Items> array_state(Node node)
{
    const bool is_jax = node.is(Kind::Object) && node.name().starts_with("jax.") &&
                        node.name().ends_with("reconstruct_array") && node.arguments().size() >= 3;
    if (!is_jax && !calls(node, ".multiarray._reconstruct")) {
        return std::nullopt;
    }
    const Node state = is_jax ? node.arguments()[2] : node.state();
    return state.is(Kind::Tuple) && state.items().size() == 5 ? std::optional(state.items()) : std::nullopt;
}

} // namespace

std::optional<Node> objects_of_array(Node node)
{
    const auto state = array_state(node);
    if (!state || !(*state)[4].is(Kind::List) || descr_of((*state)[2]).find('O') != 1) {
        return std::nullopt;
    }
    const std::size_t dimensions = (*state)[1].items().size();
    if (dimensions > 1) {
        return std::nullopt;
    }
    return dimensions == 0 ? (*state)[4].items()[0] : (*state)[4];
}

std::optional<SavedTensor> numpy_array(Node node, const Message& file_name)
{
    if (const auto found = array_state(node)) {
        const Items& state = *found;
        const bool fortran_order = state[3].is(Kind::Bool) ? state[3].boolean() : state[3].integer() != 0;
        return array_of(state[2], state[1], fortran_order, state[4], file_name);
    }
    if (!calls(node, ".numeric._frombuffer")) {
        return std::nullopt;
    }
    const Items arguments = node.arguments();
    auto array = array_of(arguments[1], arguments[2], arguments[3].text() == "F", arguments[0], file_name);
    if (array && arguments[3].text() == "K") {
        transpose(*array, arguments[4].integers());
    }
    return array;
}

std::optional<Leaf> numpy_scalar(Node node)
{
    if (!calls(node, ".multiarray.scalar") || node.arguments().size() != 2) {
        return std::nullopt;
    }
    const std::string descr = descr_of(node.arguments()[0]);
    std::optional<Value> value;
    if (const auto element = element_of(descr)) {
        value = number_in(data_in(node.arguments()[1]), *element);
    } else if (descr.find('U') == 1) {
        if (const auto strings = numpy::strings_in(data_in(node.arguments()[1]), descr, 1)) {
            value = text_or_bytes(strings->front());
        }
    }
    if (!value) {
        return std::nullopt;
    }
    return Leaf{.kind = LeafKind::Value,
                .value = *std::move(value),
                .hints = {{hint::type, "numpy_scalar"}, {hint::numpy_dtype, descr}}};
}

} // namespace shardscope::torch
