#include "core/model/kernels/cast.hpp"

#include "core/model/kernels/element.hpp"
#include "core/model/kernels/vectorised.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

// The loops below have no branch, so that the compiler vectorises them.

namespace shardscope {
namespace {

constexpr std::size_t block_elements = 2048;
constexpr std::uint32_t infinity_bits = 0x7F800000;

template <typename T>
[[gnu::always_inline]] inline T load(const std::byte* from, std::size_t i)
{
    T value;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    return value;
}

template <typename T>
[[gnu::always_inline]] inline void store(std::byte* to, std::size_t i, T value)
{
    std::memcpy(to + i * sizeof value, &value, sizeof value);
}

/// A float type narrower than float32. Codes are without the sign bit.
struct Narrow {
    unsigned mantissa_bits;
    unsigned bias;
    std::uint32_t largest;
    /// What a magnitude beyond the largest becomes.
    std::uint32_t overflowed;
    std::uint32_t nan;
    bool has_negative_zero = true;
};

/// Rounds to nearest even. Gives the number of finite values that were too large.
template <typename Code>
[[gnu::always_inline]] inline std::uint32_t narrow(const Narrow type, const std::byte* in, std::byte* out,
                                                   std::size_t count)
{
    const unsigned dropped = 23 - type.mantissa_bits;
    const std::uint32_t rebias = (127 - type.bias) << 23U;
    // Adding this float leaves a subnormal result, rounded by the hardware, in the low bits.
    const std::uint32_t magic = rebias + ((dropped + 1) << 23U);
    std::uint32_t overflows = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const auto bits = load<std::uint32_t>(in, i);
        const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
        const std::uint32_t normal =
            (magnitude - rebias + (1U << (dropped - 1)) - 1 + (magnitude >> dropped & 1U)) >> dropped;
        const std::uint32_t subnormal =
            std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + std::bit_cast<float>(magic)) - magic;
        const std::uint32_t is_small = 0U - static_cast<std::uint32_t>(rebias != 0 && magnitude < rebias + (1U << 23U));
        std::uint32_t code = (subnormal & is_small) | (normal & ~is_small);
        overflows +=
            static_cast<std::uint32_t>(code > type.largest) & static_cast<std::uint32_t>(magnitude < infinity_bits);
        code = code > type.largest ? type.overflowed : code;
        code = magnitude > infinity_bits ? type.nan : code;
        const std::uint32_t sign = bits >> 31U << (8 * sizeof(Code) - 1);
        store(out, i, static_cast<Code>(code | (type.has_negative_zero || code != 0 ? sign : 0)));
    }
    return overflows;
}

SHARDSCOPE_VECTORISED std::uint32_t from_float32(DType to, const std::byte* in, std::byte* out, std::size_t count)
{
    switch (to) {
    case DType::BFloat16: return narrow<std::uint16_t>({7, 127, 0x7F7F, 0x7F80, 0x7FC0}, in, out, count);
    case DType::Float16: return narrow<std::uint16_t>({10, 15, 0x7BFF, 0x7C00, 0x7E00}, in, out, count);
    case DType::Float8E4M3Fn: return narrow<std::uint8_t>({3, 7, 0x7E, 0x7E, 0x7F}, in, out, count);
    case DType::Float8E5M2: return narrow<std::uint8_t>({2, 15, 0x7B, 0x7C, 0x7F}, in, out, count);
    case DType::Float8E4M3Fnuz: return narrow<std::uint8_t>({3, 8, 0x7F, 0x80, 0x80, false}, in, out, count);
    case DType::Float8E5M2Fnuz: return narrow<std::uint8_t>({2, 16, 0x7F, 0x80, 0x80, false}, in, out, count);
    case DType::Float64:
        for (std::size_t i = 0; i < count; ++i) {
            store<double>(out, i, load<float>(in, i));
        }
        return 0;
    default: std::memcpy(out, in, count * sizeof(float)); return 0;
    }
}

const std::array<float, 256>& byte_values(DType dtype)
{
    static const auto tables = [] {
        std::array<std::array<float, 256>, static_cast<std::size_t>(DType::Complex128) + 1> all{};
        for (const DType each : all_dtypes()) {
            for (std::size_t code = 0; item_bytes(each) == 1 && code < 256; ++code) {
                const auto byte = static_cast<std::byte>(code);
                all[static_cast<std::size_t>(each)][code] = static_cast<float>(to_double(each, &byte));
            }
        }
        return all;
    }();
    return tables[static_cast<std::size_t>(dtype)];
}

/// Exact, except from float64 and the wide integers, which torch too takes through float32 on their way down.
SHARDSCOPE_VECTORISED std::uint32_t to_float32(DType from, const std::byte* in, std::byte* out, std::size_t count)
{
    std::uint32_t overflows = 0;
    if (from == DType::BFloat16) {
        for (std::size_t i = 0; i < count; ++i) {
            store(out, i, std::uint32_t{load<std::uint16_t>(in, i)} << 16U);
        }
    } else if (from == DType::Float16) {
        for (std::size_t i = 0; i < count; ++i) {
            const std::uint32_t code = load<std::uint16_t>(in, i);
            const std::uint32_t shifted = (code & 0x7FFFU) << 13U;
            const auto subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(shifted + 0x38800000U) - 0x1p-14F);
            const std::uint32_t normal = shifted + (shifted >= 0x0F800000U ? 0x70000000U : 0x38000000U);
            const std::uint32_t is_small = 0U - static_cast<std::uint32_t>(shifted < 0x00800000U);
            store(out, i, (subnormal & is_small) | (normal & ~is_small) | code >> 15U << 31U);
        }
    } else if (from == DType::Float64) {
        for (std::size_t i = 0; i < count; ++i) {
            const auto bits = load<std::uint64_t>(in, i);
            const auto value = std::bit_cast<std::uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
            overflows += static_cast<std::uint32_t>((value & 0x7FFFFFFFU) == infinity_bits) &
                         static_cast<std::uint32_t>((static_cast<std::uint32_t>(bits >> 52U) & 0x7FFU) != 0x7FF);
            store(out, i, value);
        }
    } else {
        const std::array<float, 256>& values = byte_values(from);
        for (std::size_t i = 0; i < count; ++i) {
            store(out, i, values[load<std::uint8_t>(in, i)]);
        }
    }
    return overflows;
}

/// Exact for every real dtype where long double has 64 bits of significand or more.
long double exact_value(DType dtype, const std::byte* element)
{
    static_assert(std::numeric_limits<long double>::digits >= 64);
    switch (dtype) {
    case DType::Int64: return static_cast<long double>(load<std::int64_t>(element, 0));
    case DType::UInt64: return static_cast<long double>(load<std::uint64_t>(element, 0));
    default: return to_double(dtype, element);
    }
}

std::uint64_t to_integers(DType from, DType to, const std::byte* in, std::byte* out, std::size_t count)
{
    const bool is_signed = class_of(to) == DTypeClass::Signed;
    const long double greatest = std::ldexp(1.0L, width_bits(to) - (is_signed ? 1 : 0)) - 1;
    const long double least = is_signed ? -greatest - 1 : 0;
    const std::size_t in_bytes = item_bytes(from);
    const std::size_t out_bytes = item_bytes(to);
    std::uint64_t overflows = 0;
    for (std::size_t i = 0; i < count; ++i) {
        const long double value = std::trunc(exact_value(from, in + i * in_bytes));
        const long double kept = std::isnan(value) ? 0 : std::clamp(value, least, greatest);
        overflows += kept == value ? 0 : 1;
        const std::uint64_t bits =
            is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(kept)) : static_cast<std::uint64_t>(kept);
        std::memcpy(out + i * out_bytes, &bits, out_bytes);
    }
    return overflows;
}

template <typename Float>
void from_wide_integers(DType from, const std::byte* in, std::byte* out, std::size_t count)
{
    for (std::size_t i = 0; i < count; ++i) {
        store(out, i, static_cast<Float>(exact_value(from, in + i * item_bytes(from))));
    }
}

} // namespace

bool can_cast(DType from, DType to)
{
    using enum DType;
    constexpr std::array floats{Float64,      Float32,    Float16,        BFloat16,
                                Float8E4M3Fn, Float8E5M2, Float8E4M3Fnuz, Float8E5M2Fnuz};
    const bool to_integer =
        (class_of(to) == DTypeClass::Signed || class_of(to) == DTypeClass::Unsigned) && width_bits(to) >= 8;
    return class_of(from) != DTypeClass::Complex && class_of(from) != DTypeClass::Packed &&
           (to_integer || std::ranges::count(floats, to) > 0);
}

std::uint64_t cast_elements(DType from, DType to, const std::byte* in, std::byte* out, std::size_t count)
{
    const bool is_wide_integer = class_of(from) != DTypeClass::Float && item_bytes(from) > 1;
    if (from == to) {
        std::copy_n(in, count * item_bytes(from), out);
        return 0;
    }
    if (class_of(to) != DTypeClass::Float) {
        return to_integers(from, to, in, out, count);
    }
    if (is_wide_integer && to == DType::Float64) {
        from_wide_integers<double>(from, in, out, count);
        return 0;
    }
    std::uint64_t overflows = 0;
    alignas(64) std::array<std::byte, block_elements * sizeof(float)> block;
    for (std::size_t done = 0; done < count; done += block_elements) {
        const std::size_t size = std::min(block_elements, count - done);
        const std::byte* const source = in + done * item_bytes(from);
        if (is_wide_integer) {
            from_wide_integers<float>(from, source, block.data(), size);
        } else if (from != DType::Float32) {
            overflows += to_float32(from, source, block.data(), size);
        }
        overflows +=
            from_float32(to, from == DType::Float32 ? source : block.data(), out + done * item_bytes(to), size);
    }
    return overflows;
}

} // namespace shardscope
