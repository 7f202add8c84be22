#include "core/model/kernels/ggml.hpp"

#include "core/model/kernels/vectorised.hpp"

#include <algorithm>
#include <array>
#include <bit>

// Each block is unpacked into one small integer for each element, and then scaled group by group. The loops have fixed
// lengths, so that the compiler vectorises them. Products are rounded from left to right, and never fused.

namespace shardscope {
namespace {

using GgmlBlock = const std::uint8_t* __restrict;
template <std::size_t Size>
using Codes = std::array<std::int8_t, Size>;

[[gnu::always_inline]] inline float half_at(GgmlBlock block, std::size_t at)
{
    const std::uint32_t code = block[at] | static_cast<std::uint32_t>(block[at + 1]) << 8U;
    const std::uint32_t shifted = (code & 0x7FFFU) << 13U;
    const float magnitude = shifted < 0x00800000U
                                ? std::bit_cast<float>(shifted + 0x38800000U) - 0x1p-14F
                                : std::bit_cast<float>(shifted + (shifted >= 0x0F800000U ? 0x70000000U : 0x38000000U));
    return code >= 0x8000U ? -magnitude : magnitude;
}

/// Adds to each code a field of `Bits` bits, times `weight`. Each run of `Run` bytes holds the lowest fields of as many
/// codes, then their next fields, and so on.
template <unsigned Bits, std::size_t Run, std::size_t Size>
[[gnu::always_inline]] inline void add_fields(Codes<Size>& codes, GgmlBlock bytes, int weight = 1)
{
    constexpr std::size_t fields = 8 / Bits;
    for (std::size_t run = 0; run < Size / Run; ++run) {
        const unsigned shift = run % fields * Bits;
        for (std::size_t i = 0; i < Run; ++i) {
            const auto field = static_cast<int>(bytes[run / fields * Run + i] >> shift & ((1U << Bits) - 1));
            codes[run * Run + i] = static_cast<std::int8_t>(codes[run * Run + i] + field * weight);
        }
    }
}

template <std::size_t Size>
[[gnu::always_inline]] inline Codes<Size> codes_from(std::int8_t start)
{
    Codes<Size> codes;
    codes.fill(start);
    return codes;
}

/// Subtracting 0 changes no float, not even a negative zero.
template <std::size_t Group, std::size_t Size>
[[gnu::always_inline]] inline void scale_group(const Codes<Size>& codes, std::size_t group, float scale, float minus,
                                               float* __restrict out)
{
    for (std::size_t i = 0; i < Group; ++i) {
        out[group * Group + i] = scale * static_cast<float>(codes[group * Group + i]) - minus;
    }
}

template <std::size_t Size>
[[gnu::always_inline]] inline void look_up_levels(Codes<Size>& codes)
{
    static constexpr Codes<16> levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    for (std::int8_t& code : codes) {
        code = levels[static_cast<std::uint8_t>(code)];
    }
}

/// Q4_0, Q4_1, Q5_0 and Q5_1.
template <unsigned Bits, bool HasOffset>
[[gnu::always_inline]] inline void decode_plain(GgmlBlock block, float* out)
{
    constexpr std::size_t head = HasOffset ? 4 : 2;
    auto codes = codes_from<32>(HasOffset ? 0 : -(1 << (Bits - 1)));
    add_fields<4, 16>(codes, block + head + (Bits == 5 ? 4 : 0));
    if constexpr (Bits == 5) {
        add_fields<1, 1>(codes, block + head, 16);
    }
    scale_group<32>(codes, 0, half_at(block, 0), HasOffset ? -half_at(block, 2) : 0, out);
}

[[gnu::always_inline]] inline void decode_q8_0(GgmlBlock block, float* out)
{
    Codes<32> codes;
    std::copy_n(block + 2, codes.size(), codes.begin());
    scale_group<32>(codes, 0, half_at(block, 0), 0, out);
}

[[gnu::always_inline]] inline void decode_q2_k(GgmlBlock block, float* out)
{
    Codes<256> codes{};
    add_fields<2, 32>(codes, block + 16);
    const float scale = half_at(block, 80);
    const float least = half_at(block, 82);
    for (std::size_t g = 0; g < 16; ++g) {
        scale_group<16>(codes, g, scale * static_cast<float>(block[g] & 15U),
                        least * static_cast<float>(block[g] >> 4U), out);
    }
}

[[gnu::always_inline]] inline void decode_q3_k(GgmlBlock block, float* out)
{
    auto codes = codes_from<256>(-4);
    add_fields<2, 32>(codes, block + 32);
    add_fields<1, 32>(codes, block, 4);
    auto scales = codes_from<16>(-32);
    add_fields<4, 8>(scales, block + 96);
    add_fields<2, 4>(scales, block + 104, 16);
    const float scale = half_at(block, 108);
    for (std::size_t g = 0; g < 16; ++g) {
        scale_group<16>(codes, g, scale * static_cast<float>(scales[g]), 0, out);
    }
}

/// Q4_K and Q5_K.
template <unsigned Bits>
[[gnu::always_inline]] inline void decode_k(GgmlBlock block, float* out)
{
    Codes<256> codes{};
    add_fields<4, 32>(codes, block + (Bits == 5 ? 48 : 16));
    if constexpr (Bits == 5) {
        add_fields<1, 32>(codes, block + 16, 16);
    }
    const float scale = half_at(block, 0);
    const float least = half_at(block, 2);
    for (std::size_t j = 0; j < 8; ++j) {
        const unsigned times = j < 4 ? block[4 + j] & 63U : (block[8 + j] & 15U) + 16U * (block[j] >> 6U);
        const unsigned minus = j < 4 ? block[8 + j] & 63U : (block[8 + j] >> 4U) + 16U * (block[4 + j] >> 6U);
        scale_group<32>(codes, j, scale * static_cast<float>(times), least * static_cast<float>(minus), out);
    }
}

[[gnu::always_inline]] inline void decode_q6_k(GgmlBlock block, float* out)
{
    auto codes = codes_from<256>(-32);
    add_fields<4, 64>(codes, block);
    add_fields<2, 32>(codes, block + 128, 16);
    const float scale = half_at(block, 208);
    for (std::size_t g = 0; g < 16; ++g) {
        scale_group<16>(codes, g, scale * static_cast<float>(static_cast<std::int8_t>(block[192 + g])), 0, out);
    }
}

[[gnu::always_inline]] inline void decode_iq4_nl(GgmlBlock block, float* out)
{
    Codes<32> codes{};
    add_fields<4, 16>(codes, block + 2);
    look_up_levels(codes);
    scale_group<32>(codes, 0, half_at(block, 0), 0, out);
}

[[gnu::always_inline]] inline void decode_iq4_xs(GgmlBlock block, float* out)
{
    Codes<256> codes{};
    add_fields<4, 16>(codes, block + 8);
    look_up_levels(codes);
    auto scales = codes_from<8>(-32);
    add_fields<4, 1>(scales, block + 4);
    add_fields<2, 1>(scales, block + 2, 16);
    const float scale = half_at(block, 0);
    for (std::size_t j = 0; j < 8; ++j) {
        scale_group<32>(codes, j, scale * static_cast<float>(scales[j]), 0, out);
    }
}

template <auto Decode, std::size_t Elements, std::size_t Bytes>
SHARDSCOPE_VECTORISED void decode_blocks(const std::byte* blocks, std::size_t count, float* out)
{
    for (std::size_t i = 0; i < count; ++i) {
        Decode(reinterpret_cast<const std::uint8_t*>(blocks) + i * Bytes, out + i * Elements);
    }
}

template <auto Decode, std::size_t Elements, std::size_t Bytes>
constexpr GgmlType ggml_type(std::string_view name)
{
    return {name, Elements, Bytes, [](const std::byte* blocks, std::size_t count, float* out) {
                decode_blocks<Decode, Elements, Bytes>(blocks, count, out);
            }};
}

constexpr std::array ggml_types{
    ggml_type<decode_plain<4, false>, 32, 18>("Q4_0"),
    ggml_type<decode_plain<4, true>, 32, 20>("Q4_1"),
    ggml_type<decode_plain<5, false>, 32, 22>("Q5_0"),
    ggml_type<decode_plain<5, true>, 32, 24>("Q5_1"),
    ggml_type<decode_q8_0, 32, 34>("Q8_0"),
    ggml_type<decode_q2_k, 256, 84>("Q2_K"),
    ggml_type<decode_q3_k, 256, 110>("Q3_K"),
    ggml_type<decode_k<4>, 256, 144>("Q4_K"),
    ggml_type<decode_k<5>, 256, 176>("Q5_K"),
    ggml_type<decode_q6_k, 256, 210>("Q6_K"),
    ggml_type<decode_iq4_nl, 32, 18>("IQ4_NL"),
    ggml_type<decode_iq4_xs, 256, 136>("IQ4_XS"),
};

} // namespace

const GgmlType* ggml_type_named(std::string_view name)
{
    const auto* const type = std::ranges::find(ggml_types, name, &GgmlType::name);
    return type == ggml_types.end() ? nullptr : type;
}

} // namespace shardscope
