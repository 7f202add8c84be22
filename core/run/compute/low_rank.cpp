#include "core/run/compute/low_rank.hpp"

#include "core/model/kernels/arithmetic.hpp"
#include "core/model/slabs.hpp"

#include <cmath>

namespace shardscope::compute {
namespace {

/// Calls `visit` with each tile of the tensor and its values.
template <typename Visit>
void for_each_tile(const TensorReader& reader, const Visit& visit)
{
    Buffer scratch;
    Buffer saved;
    Buffer widened;
    Operand operand(reader, scratch, TensorCursor::default_cache_bytes);
    SlabWalker tiles(Box::whole(reader.type().shape), tile_elements);
    while (const auto tile = tiles.next()) {
        visit(*tile, operand.numbers(*tile, saved, widened));
    }
}

/// Calls `place` with the row, the column and the value of each element of a matrix, or of its transpose.
template <typename Place>
void for_each_element(const TensorReader& matrix, bool is_transposed, const Place& place)
{
    for_each_tile(matrix, [&](const Box& tile, std::span<const float> values) {
        const float* next = values.data();
        for (std::int64_t i = tile.offset[0]; i < tile.end(0); ++i) {
            for (std::int64_t j = tile.offset[1]; j < tile.end(1); ++j) {
                place(static_cast<std::size_t>(is_transposed ? j : i), static_cast<std::size_t>(is_transposed ? i : j),
                      *next++);
            }
        }
    });
}

} // namespace

LowRankUpdate::LowRankUpdate(const ComputedTensor& tensor, const std::deque<TensorReader>& operands)
    : tensor_(tensor), is_linear_(tensor.variant == lora_linear), rank_(operands[1].type().shape[0]),
      left_(tensor.type.shape[0] * rank_),
      panels_((tensor.type.shape[1] + panel_columns - 1) / panel_columns * panel_columns * rank_)
{
    // The transpose of B·A is that of A times that of B.
    for_each_element(operands[is_linear_ ? 2 : 1], !is_linear_,
                     [&](std::size_t row, std::size_t k, float value) { left_[row * rank_ + k] = value; });
    for_each_element(operands[is_linear_ ? 1 : 2], !is_linear_, [&](std::size_t k, std::size_t column, float value) {
        panels_[(column - column % panel_columns) * rank_ + k * panel_columns + column % panel_columns] = value;
    });
    if (operands.size() == 4) {
        std::vector<float> magnitudes;
        for_each_tile(operands[3], [&](const Box& /*tile*/, std::span<const float> values) {
            magnitudes.insert(magnitudes.end(), values.begin(), values.end());
        });
        divide_by_norms(magnitudes, operands[0]);
        factors_ = std::move(magnitudes);
    }
}

void LowRankUpdate::divide_by_norms(std::vector<float>& magnitudes, const TensorReader& weight) const
{
    std::vector<double> squares(magnitudes.size());
    Buffer product;
    Buffer rounded;
    for_each_tile(weight, [&](const Box& tile, std::span<float> values) {
        add_product(tile, values, product, rounded);
        const auto columns = static_cast<std::size_t>(tile.shape[1]);
        for (std::int64_t row = 0; row < tile.shape[0]; ++row) {
            const auto line = values.subspan(row * columns, columns);
            if (is_linear_) {
                squares[tile.offset[0] + row] += sum_of_squares(line);
            } else {
                add_squares(std::span(squares).subspan(tile.offset[1], columns), line.data());
            }
        }
    });
    for (std::size_t i = 0; i < magnitudes.size(); ++i) {
        magnitudes[i] /= static_cast<float>(std::sqrt(squares[i]));
    }
    static_cast<void>(weight.take_surprises()); // The pass that writes it meets them again.
}

void LowRankUpdate::add_product(const Box& tile, std::span<float> weight, Buffer& product, Buffer& rounded) const
{
    const auto delta = take_numbers<float>(product, weight.size());
    multiply_low_rank({&left_[tile.offset[0] * rank_], panels_.data(), static_cast<std::size_t>(tile.shape[0]), rank_,
                       static_cast<std::size_t>(tile.offset[1]), static_cast<std::size_t>(tile.shape[1])},
                      static_cast<float>(tensor_.numbers[0]), delta.data());
    if (tensor_.variant == lora_embedding && tensor_.operands.size() == 3) {
        const DType dtype = tensor_.type.dtype;
        std::byte* const narrow = rounded.take(delta.size() * item_bytes(dtype)).data();
        cast_elements(DType::Float32, dtype, std::as_bytes(delta).data(), narrow, delta.size());
        cast_elements(dtype, DType::Float32, narrow, std::as_writable_bytes(delta).data(), delta.size());
    }
    add_floats(weight, delta.data());
}

void LowRankUpdate::apply(const Box& tile, std::span<float> weight, Buffer& product, Buffer& rounded) const
{
    add_product(tile, weight, product, rounded);
    for (std::int64_t row = 0; !factors_.empty() && row < tile.shape[0]; ++row) {
        const auto line = weight.subspan(row * tile.shape[1], tile.shape[1]);
        if (is_linear_) {
            multiply_floats(line, factors_[tile.offset[0] + row]);
        } else {
            multiply_floats(line, &factors_[tile.offset[1]]);
        }
    }
}

} // namespace shardscope::compute
