#include "core/inspect/numbers.hpp"

#include "core/model/kernels/element.hpp"
#include "core/model/kernels/vectorised.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <vector>

namespace shardscope {
namespace {

double one_number(DType dtype, const std::byte* element)
{
    const double first = to_double(dtype, element);
    const double second = second_component(dtype, element);
    if (class_of(dtype) != DTypeClass::Complex) {
        return std::abs(second) > std::abs(first) ? second : first;
    }
    return std::isnan(first) || std::isnan(second) ? std::numeric_limits<double>::quiet_NaN()
                                                   : std::hypot(first, second);
}

/// The number of every bit pattern of a dtype of one or two bytes.
const double* table_of(DType dtype)
{
    constexpr std::size_t dtypes = static_cast<std::size_t>(DType::Complex128) + 1;
    static std::array<std::once_flag, dtypes> made;
    static std::array<std::vector<double>, dtypes> tables;
    const auto slot = static_cast<std::size_t>(dtype);
    std::call_once(made[slot], [&] {
        tables[slot].resize(std::size_t{1} << (8 * item_bytes(dtype)));
        for (std::size_t bits = 0; bits < tables[slot].size(); ++bits) {
            tables[slot][bits] = one_number(dtype, reinterpret_cast<const std::byte*>(&bits));
        }
    });
    return tables[slot].data();
}

template <typename Stored, typename Convert>
[[gnu::always_inline]] inline void each(const std::byte* __restrict in, std::size_t count, double* __restrict out,
                                        Convert convert)
{
    for (std::size_t i = 0; i < count; ++i) {
        Stored stored;
        std::memcpy(&stored, in + i * sizeof stored, sizeof stored);
        out[i] = convert(stored);
    }
}

SHARDSCOPE_VECTORISED void widen_vectorised(DType dtype, const std::byte* in, std::size_t count, double* out)
{
    const auto plain = [](auto number) { return static_cast<double>(number); };
    switch (dtype) {
    case DType::BFloat16:
        return each<std::uint16_t>(in, count, out,
                                   [](std::uint32_t bits) { return __builtin_bit_cast(float, bits << 16U); });
    case DType::Float32: return each<float>(in, count, out, plain);
    case DType::Float64: return each<double>(in, count, out, plain);
    case DType::Int32: return each<std::int32_t>(in, count, out, plain);
    case DType::UInt32: return each<std::uint32_t>(in, count, out, plain);
    case DType::Int64: return each<std::int64_t>(in, count, out, plain);
    case DType::UInt64: return each<std::uint64_t>(in, count, out, plain);
    default: break;
    }
    const std::size_t item = item_bytes(dtype);
    if (item > 2) {
        for (std::size_t i = 0; i < count; ++i) {
            out[i] = one_number(dtype, in + i * item);
        }
        return;
    }
    const auto look_up = [table = table_of(dtype)](std::size_t bits) { return table[bits]; };
    item == 1 ? each<std::uint8_t>(in, count, out, look_up) : each<std::uint16_t>(in, count, out, look_up);
}

} // namespace

void widen(DType dtype, const std::byte* elements, std::size_t count, double* out)
{
    widen_vectorised(dtype, elements, count, out);
}

} // namespace shardscope
