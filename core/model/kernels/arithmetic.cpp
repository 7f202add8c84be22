#include "core/model/kernels/arithmetic.hpp"

#include "core/model/kernels/vectorised.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

// The loops below have no branch, so that the compiler vectorises them. This file is compiled without contraction.

namespace shardscope {
namespace {

constexpr float largest_fp8 = 448;
constexpr std::uint32_t first_non_finite = 0x7F800000;

[[gnu::always_inline]] inline std::uint32_t magnitude_bits_of(float value)
{
    return std::bit_cast<std::uint32_t>(value) & 0x7FFFFFFFU;
}

} // namespace

SHARDSCOPE_VECTORISED bool has_non_finite(std::span<const float> values)
{
    std::uint32_t largest = 0;
    for (const float value : values) {
        largest = std::max(largest, magnitude_bits_of(value));
    }
    return largest >= first_non_finite;
}

SHARDSCOPE_VECTORISED void add_weighted(std::span<double> sums, const float* values, double weight)
{
    for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] += weight * static_cast<double>(values[i]);
    }
}

SHARDSCOPE_VECTORISED void add_weighted(std::span<double> sums, const double* values, double weight)
{
    for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] += weight * values[i];
    }
}

SHARDSCOPE_VECTORISED void narrow_sums(std::span<const double> sums, bool to_odd, float* out)
{
    // Cutting to 16 significant bits, with the last one set if any was lost, leaves the conversion exact wherever
    // bfloat16 can tell two numbers apart, its subnormals included.
    const std::uint64_t lost = to_odd ? (std::uint64_t{1} << 37U) - 1 : 0;
    for (std::size_t i = 0; i < sums.size(); ++i) {
        const auto bits = std::bit_cast<std::uint64_t>(sums[i]);
        out[i] = static_cast<float>(std::bit_cast<double>((bits | ((bits & lost) + lost)) & ~lost));
    }
}

SHARDSCOPE_VECTORISED void add_floats(std::span<float> out, const float* values)
{
    for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] += values[i];
    }
}

SHARDSCOPE_VECTORISED void multiply_floats(std::span<float> out, const float* factors)
{
    for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] *= factors[i];
    }
}

SHARDSCOPE_VECTORISED void multiply_floats(std::span<float> out, float factor)
{
    for (float& value : out) {
        value *= factor;
    }
}

SHARDSCOPE_VECTORISED double sum_of_squares(std::span<const float> values)
{
    std::array<double, 16> lanes{};
    const std::size_t whole = values.size() - values.size() % lanes.size();
    for (std::size_t start = 0; start < whole; start += lanes.size()) {
        for (std::size_t i = 0; i < lanes.size(); ++i) {
            lanes[i] += static_cast<double>(values[start + i]) * static_cast<double>(values[start + i]);
        }
    }
    add_squares(std::span(lanes).first(values.size() - whole), values.data() + whole);
    return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

SHARDSCOPE_VECTORISED void add_squares(std::span<double> sums, const float* values)
{
    for (std::size_t i = 0; i < sums.size(); ++i) {
        sums[i] += static_cast<double>(values[i]) * static_cast<double>(values[i]);
    }
}

SHARDSCOPE_VECTORISED void scale_blocks(std::span<const float> codes, RowBlocks blocks, const float* scales,
                                        const float* zeros, float* __restrict out)
{
    for (std::size_t block = 0, begin = 0; begin < codes.size(); ++block) {
        const std::size_t end = std::min(codes.size(), (block + 1) * blocks.size - blocks.skipped);
        const float scale = scales[block];
        const float zero = zeros != nullptr ? zeros[block] : 0;
        for (std::size_t i = begin; i < end; ++i) {
            out[i] = (codes[i] - zero) * scale;
        }
        begin = end;
    }
}

SHARDSCOPE_VECTORISED void raise_maxima(std::span<const float> values, RowBlocks blocks, float* maxima)
{
    for (std::size_t block = 0, begin = 0; begin < values.size(); ++block) {
        const std::size_t end = std::min(values.size(), (block + 1) * blocks.size - blocks.skipped);
        std::uint32_t largest = magnitude_bits_of(maxima[block]);
        for (std::size_t i = begin; i < end; ++i) {
            largest = std::max(largest, magnitude_bits_of(values[i]));
        }
        maxima[block] = std::bit_cast<float>(largest);
        begin = end;
    }
}

float fp8_factor(float maximum)
{
    // torch divides a number by a tensor in these two roundings.
    return maximum > 0 ? 1 / maximum * largest_fp8 : 1;
}

SHARDSCOPE_VECTORISED void clamp_to_fp8(std::span<float> values)
{
    for (float& value : values) {
        const float raised = value < -largest_fp8 ? -largest_fp8 : value;
        value = raised > largest_fp8 ? largest_fp8 : raised;
    }
}

SHARDSCOPE_VECTORISED void decode_mxfp4(const std::byte* blocks, std::span<const std::byte> scales,
                                        float* __restrict out)
{
    // Codes from 2 on are 1, 1.5, 2, 3, 4 and 6, whose bits rise evenly.
    const auto value_of = [](std::uint32_t code) {
        const std::uint32_t size = code & 7U;
        const std::uint32_t bits = size < 2 ? size * 0x3F000000U : 0x3F000000U + (size << 22U);
        return std::bit_cast<float>(bits | (code & 8U) << 28U);
    };
    for (std::size_t block = 0; block < scales.size(); ++block) {
        const auto exponent = std::to_integer<std::uint32_t>(scales[block]);
        const float scale = exponent == 0 ? 0x1p-127F : std::bit_cast<float>(exponent << 23U);
        for (std::size_t i = 0; i < 16; ++i) {
            const auto pair = std::to_integer<std::uint32_t>(blocks[block * 16 + i]);
            out[block * 32 + 2 * i] = value_of(pair) * scale;
            out[block * 32 + 2 * i + 1] = value_of(pair >> 4U) * scale;
        }
    }
}

SHARDSCOPE_FUSING void multiply_low_rank(const LowRankProduct& product, float scale, float* __restrict out)
{
    const auto [left, panels, rows, rank, first, columns] = product;
    // A panel stays in the first cache while the rows pass, and a row's sums stay in registers.
    for (std::size_t start = first - first % panel_columns; start < first + columns; start += panel_columns) {
        const float* const panel = panels + start * rank;
        const std::size_t begin = std::max(start, first);
        const std::size_t count = std::min(start + panel_columns, first + columns) - begin;
        for (std::size_t row = 0; row < rows; ++row) {
            std::array<float, panel_columns> edge; // NOLINT(*-member-init)
            float* const place = out + row * columns + (begin - first);
            float* const whole = count == panel_columns ? place : edge.data();
            std::array<float, panel_columns> sums{};
            for (std::size_t k = 0; k < rank; ++k) {
                const float factor = left[row * rank + k];
                for (std::size_t i = 0; i < panel_columns; ++i) {
                    sums[i] = std::fma(factor, panel[k * panel_columns + i], sums[i]);
                }
            }
            for (std::size_t i = 0; i < panel_columns; ++i) {
                whole[i] = sums[i] * scale;
            }
            if (count != panel_columns) {
                std::copy_n(edge.data() + (begin - start), count, place);
            }
        }
    }
}

} // namespace shardscope
