#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

/// The inner loops of arithmetic on weights. Each rounds where it says so and nowhere else, and gives the same bits on
/// any processor. Buffers do not overlap, and are as long as the span among them.
namespace shardscope {

/// Whether any is NaN or infinite.
bool has_non_finite(std::span<const float> values);

/// sums += weight × values, the product being rounded first.
void add_weighted(std::span<double> sums, const float* values, double weight);
void add_weighted(std::span<double> sums, const double* values, double weight);

/// To the nearest float32 or, if `to_odd`, so that a later rounding to a narrower type is the only one that counts.
void narrow_sums(std::span<const double> sums, bool to_odd, float* out);

/// out += values
void add_floats(std::span<float> out, const float* values);
/// out ×= factors
void multiply_floats(std::span<float> out, const float* factors);
void multiply_floats(std::span<float> out, float factor);
double sum_of_squares(std::span<const float> values);
/// sums += values²
void add_squares(std::span<double> sums, const float* values);

/// Where a run of a row lies among blocks of `size` elements: it starts `skipped` elements into the first.
struct RowBlocks {
    std::size_t size = 1;
    std::size_t skipped = 0;
};

/// out = (codes - zero) × scale, with those of each block. `zeros` may be null.
void scale_blocks(std::span<const float> codes, RowBlocks blocks, const float* scales, const float* zeros, float* out);

/// Raises each block's maximum to the largest magnitude in it. NaN is the largest.
void raise_maxima(std::span<const float> values, RowBlocks blocks, float* maxima);

/// What transformers multiplies a block by to fill the range of float8_e4m3fn.
float fp8_factor(float maximum);
/// Limits them to that range. NaN stays.
void clamp_to_fp8(std::span<float> values);

/// The 32 values of each block of 16 bytes.
void decode_mxfp4(const std::byte* blocks, std::span<const std::byte> scales, float* out);

/// The right factor of a product lies in panels of so many columns, each [rank, panel_columns] and padded with zeros.
inline constexpr std::size_t panel_columns = 64;

struct LowRankProduct {
    /// [rows, rank]
    const float* left;
    const float* panels;
    std::size_t rows;
    std::size_t rank;
    /// The columns that are wanted.
    std::size_t first;
    std::size_t columns;
};

/// out[rows, columns] = (left · right) × scale. Terms are added in order, each by a fused multiply-add, as BLAS does.
void multiply_low_rank(const LowRankProduct& product, float scale, float* out);

} // namespace shardscope
