#include "core/formats/torch/emit_values.hpp"

#include "core/formats/kit/python_hints.hpp"
#include "core/formats/numpy/dtypes.hpp"
#include "core/formats/torch/branches.hpp"
#include "core/model/kernels/cast.hpp"
#include "core/model/text.hpp"

#include <array>
#include <charconv>
#include <cstring>

namespace shardscope::torch {
namespace {

using pickle::Emitter;
using pickle::Op;

/// `descr` is such as "<f4". Only a string type has `string_bytes`.
void emit_dtype(Emitter& out, std::string_view descr, std::int64_t string_bytes = -1)
{
    const bool is_string = string_bytes >= 0;
    out.call("numpy.dtype", [&] {
        out.string(descr.substr(1));
        out.boolean(false);
        out.boolean(true);
    });
    out.tuple([&] {
        out.integer(3);
        out.string(descr.substr(0, 1));
        out.op(Op::None);
        out.op(Op::None);
        out.op(Op::None);
        out.integer(string_bytes);
        out.integer(is_string ? 4 : -1);
        out.integer(is_string ? 8 : 0);
    });
    out.op(Op::Build);
}

std::string utf32_of(std::string_view text)
{
    std::string wide;
    while (!text.empty()) {
        const std::size_t length = std::max<std::size_t>(utf8_sequence_length(text), 1);
        std::uint32_t point = static_cast<std::uint8_t>(text[0]) & (length == 1 ? 0x7FU : 0x7FU >> length);
        for (const char byte : text.substr(1, length - 1)) {
            point = point << 6U | (static_cast<std::uint8_t>(byte) & 0x3FU);
        }
        wide.append(reinterpret_cast<const char*>(&point), sizeof point);
        text.remove_prefix(length);
    }
    return wide;
}

/// The element of `dtype` that equals `value`, if that is a number of its kind and range.
std::optional<std::string> element_for(const Value& value, DType dtype)
{
    std::string element(item_bytes(dtype), '\0');
    const auto from = [&](DType own, auto number) -> std::optional<std::string> {
        const auto* in = reinterpret_cast<const std::byte*>(&number);
        auto* out = reinterpret_cast<std::byte*>(element.data());
        if (own == dtype) {
            std::memcpy(out, in, element.size());
        } else if (cast_elements(own, dtype, in, out, 1) != 0) {
            return std::nullopt;
        }
        return element;
    };
    const DTypeClass kind = class_of(dtype);
    if (const auto* flag = std::get_if<bool>(&value); flag != nullptr && kind == DTypeClass::Bool) {
        return from(DType::Bool, *flag);
    }
    if (const auto* real = std::get_if<double>(&value); real != nullptr && kind == DTypeClass::Float) {
        return from(DType::Float64, *real);
    }
    if (const auto* whole = std::get_if<std::int64_t>(&value);
        whole != nullptr && (kind == DTypeClass::Signed || kind == DTypeClass::Unsigned)) {
        return from(DType::Int64, *whole);
    }
    if (const auto* big = std::get_if<BigInteger>(&value); big != nullptr && dtype == DType::UInt64) {
        std::uint64_t number = 0;
        if (std::from_chars(big->decimal.data(), big->decimal.data() + big->decimal.size(), number).ec == std::errc()) {
            return from(DType::UInt64, number);
        }
    }
    return std::nullopt;
}

/// One of a dtype that NumPy itself lacks becomes a Python number.
void emit_numpy_scalar(Emitter& out, const Value& value, std::string_view descr)
{
    constexpr std::string_view function = "numpy._core.multiarray.scalar";
    const auto type = numpy::element_type(descr);
    if (const auto element = type ? element_for(value, type->dtype) : std::nullopt) {
        out.call(function, [&] {
            emit_dtype(out, *numpy::descr_of(type->dtype));
            out.bytes(*element);
        });
    } else if (const auto* text = std::get_if<std::string>(&value); text != nullptr && descr.find('U') == 1) {
        const std::string wide = utf32_of(*text);
        out.call(function, [&] {
            emit_dtype(out, "<U" + std::to_string(wide.size() / 4), std::ssize(wide));
            out.bytes(wide);
        });
    } else {
        out.value(value);
    }
}

} // namespace

void emit_value(Emitter& out, const Leaf& leaf)
{
    const std::string_view type = hint_in(leaf.hints, hint::type);
    const auto* text = std::get_if<std::string>(&leaf.value);
    if (type == "global" && text != nullptr) {
        out.global(*text);
    } else if (type == "device" && text != nullptr) {
        out.call("torch.device", [&] { out.string(*text); });
    } else if (type == "bytearray" && std::holds_alternative<Bytes>(leaf.value)) {
        out.call("builtins.bytearray", [&] { out.value(leaf.value); });
    } else if (type == "numpy_scalar") {
        emit_numpy_scalar(out, leaf.value, hint_in(leaf.hints, hint::numpy_dtype));
    } else {
        out.value(leaf.value);
    }
}

bool is_numpy_array(const Leaf& leaf)
{
    return hint_in(leaf.hints, hint::type) == "ndarray" && leaf.type && numpy::descr_of(leaf.type->dtype);
}

void emit_numpy_array(Emitter& out, const TensorType& type, const std::function<void()>& data)
{
    out.call("numpy._core.multiarray._reconstruct", [&] {
        out.global("numpy.ndarray");
        out.integers(Shape{0});
        out.bytes("b");
    });
    out.tuple([&] {
        out.integer(1);
        out.integers(type.shape);
        emit_dtype(out, *numpy::descr_of(type.dtype));
        out.boolean(false);
        data();
    });
    out.op(Op::Build);
}

} // namespace shardscope::torch
