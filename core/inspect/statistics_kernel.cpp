#include "core/inspect/lanes.hpp"
#include "core/inspect/numbers.hpp"
#include "core/inspect/statistics.hpp"
#include "core/model/kernels/vectorised.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace shardscope {
namespace {

/// Independent sums, so that no addition waits for the one before it.
constexpr std::size_t unroll = 2;
constexpr std::size_t stride = unroll * lane_count;

struct Extent {
    double minimum;
    double maximum;
    /// Not finite if any number is not.
    double sum;
    std::int64_t zeros;
};

SHARDSCOPE_VECTORISED Extent extent_of(const double* numbers, std::size_t count)
{
    Extent all{numbers[0], numbers[0], 0, 0};
    const Lanes start = Lanes{} + numbers[0];
    Lanes low[unroll]{start, start};
    Lanes high[unroll]{start, start};
    Lanes sum[unroll]{};
    LaneMask zeros{};
    std::size_t i = 0;
    for (; i + stride <= count; i += stride) {
        for (std::size_t k = 0; k < unroll; ++k) {
            const Lanes x = reinterpret_cast<const Lanes*>(numbers + i)[k];
            low[k] = low[k] < x ? low[k] : x;
            high[k] = high[k] > x ? high[k] : x;
            sum[k] += x;
            zeros -= x == 0;
        }
    }
    for (std::size_t lane = 0; lane < lane_count; ++lane) {
        all.minimum = std::min({all.minimum, low[0][lane], low[1][lane]});
        all.maximum = std::max({all.maximum, high[0][lane], high[1][lane]});
    }
    all.sum = sum_of_lanes(sum[0] + sum[1]);
    all.zeros = sum_of_lanes(zeros);
    for (; i < count; ++i) {
        all = {std::min(all.minimum, numbers[i]), std::max(all.maximum, numbers[i]), all.sum + numbers[i],
               all.zeros + (numbers[i] == 0 ? 1 : 0)};
    }
    return all;
}

struct Spread {
    double sum;
    double squares;
};

SHARDSCOPE_VECTORISED Spread spread_about(double centre, const double* numbers, std::size_t count)
{
    Lanes sum[unroll]{};
    Lanes squares[unroll]{};
    std::size_t i = 0;
    for (; i + stride <= count; i += stride) {
        for (std::size_t k = 0; k < unroll; ++k) {
            const Lanes off = reinterpret_cast<const Lanes*>(numbers + i)[k] - centre;
            sum[k] += off;
            squares[k] += off * off;
        }
    }
    Spread all{sum_of_lanes(sum[0] + sum[1]), sum_of_lanes(squares[0] + squares[1])};
    for (; i < count; ++i) {
        all.sum += numbers[i] - centre;
        all.squares += (numbers[i] - centre) * (numbers[i] - centre);
    }
    return all;
}

struct Sums {
    Extent extent;
    double squares;
};

/// One pass over a whole block of float32, or of bfloat16 in pairs.
SHARDSCOPE_VECTORISED Sums sums_of_floats(const std::byte* elements, bool in_halves)
{
    Floats low = Floats{} + HUGE_VALF;
    Floats high = -low;
    Words zeros{};
    Lanes sum[4]{};
    Lanes squares[4]{};
    for (std::size_t i = 0; i < block_numbers; i += floats_at_once) {
        Floats x[2];
        load_floats(elements, i, in_halves, x);
        const Floats lower = x[0] < x[1] ? x[0] : x[1];
        const Floats higher = x[0] > x[1] ? x[0] : x[1];
        low = low < lower ? low : lower;
        high = high > higher ? high : higher;
        zeros -= reinterpret_cast<Words>((x[0] == 0) + (x[1] == 0));
        for (std::size_t k = 0; k < 2; ++k) {
            using Doubles = double __attribute__((vector_size(64)));
            const Doubles wide = __builtin_convertvector(x[k], Doubles);
            const Lanes halves[2]{__builtin_shufflevector(wide, wide, 0, 1, 2, 3),
                                  __builtin_shufflevector(wide, wide, 4, 5, 6, 7)};
            for (std::size_t h = 0; h < 2; ++h) {
                sum[2 * k + h] += halves[h];
                squares[2 * k + h] += halves[h] * halves[h];
            }
        }
    }
    Sums all{{low[0], high[0], sum_of_lanes((sum[0] + sum[1]) + (sum[2] + sum[3])), 0},
             sum_of_lanes((squares[0] + squares[1]) + (squares[2] + squares[3]))};
    for (std::size_t lane = 0; lane < 8; ++lane) {
        all.extent.minimum = std::min<double>(all.extent.minimum, low[lane]);
        all.extent.maximum = std::max<double>(all.extent.maximum, high[lane]);
        all.extent.zeros += zeros[lane];
    }
    return all;
}

} // namespace

/// The corrected two-pass algorithm on each block, and Chan's update between blocks.
struct StatisticsKernel {
    /// Most weights are finite and spread about zero, and then one pass is as accurate. Nothing if these are not.
    static std::optional<Statistics> of_usual_block(DType dtype, const std::byte* elements)
    {
        if (dtype != DType::Float32 && dtype != DType::BFloat16) {
            return std::nullopt;
        }
        const auto [extent, squares] = sums_of_floats(elements, dtype == DType::BFloat16);
        const double mean = extent.sum / block_numbers;
        const double squared_deviations = squares - extent.sum * mean;
        if (!std::isfinite(squares) || squared_deviations < squares / 64) {
            return std::nullopt;
        }
        Statistics block;
        block.finite_ = block_numbers;
        block.zeros_ = extent.zeros;
        block.minimum_ = extent.minimum;
        block.maximum_ = extent.maximum;
        block.mean_ = mean;
        block.squared_deviations_ = squared_deviations;
        return block;
    }

    /// `numbers` is not empty, and is overwritten.
    static Statistics of_block(std::span<double> numbers)
    {
        Statistics block;
        Extent extent = extent_of(numbers.data(), numbers.size());
        if (!std::isfinite(extent.sum)) {
            numbers = without_specials(numbers, block);
            if (numbers.empty()) {
                return block;
            }
            extent = extent_of(numbers.data(), numbers.size());
        }
        block.finite_ = numbers.size();
        block.zeros_ = extent.zeros;
        block.minimum_ = extent.minimum;
        block.maximum_ = extent.maximum;

        // Only float64 has numbers whose squares leave its range.
        long double scale = 1;
        if (const double largest = std::max(-extent.minimum, extent.maximum);
            largest > 1e120 || (largest > 0 && largest < 1e-120)) {
            const int exponent = std::ilogb(largest);
            std::ranges::transform(numbers, numbers.begin(), [&](double x) { return std::scalbn(x, -exponent); });
            scale = std::scalbn(1.0L, exponent);
            extent = extent_of(numbers.data(), numbers.size());
        }
        const auto count = static_cast<double>(numbers.size());
        const double centre = std::clamp(extent.sum / count, extent.minimum, extent.maximum);
        const Spread spread = spread_about(centre, numbers.data(), numbers.size());
        block.mean_ = (static_cast<long double>(centre) + spread.sum / count) * scale;
        block.squared_deviations_ = std::max(spread.squares - spread.sum * spread.sum / count, 0.0) * scale * scale;
        return block;
    }

    static std::span<double> without_specials(std::span<double> numbers, Statistics& counts)
    {
        std::size_t kept = 0;
        for (const double number : numbers) {
            numbers[kept] = number;
            kept += std::isfinite(number) ? 1 : 0;
            counts.nans_ += std::isnan(number) ? 1 : 0;
        }
        counts.infinities_ = numbers.size() - kept - counts.nans_;
        return numbers.first(kept);
    }
};

void Statistics::add(DType dtype, std::span<const std::byte> elements)
{
    if (class_of(dtype) == DTypeClass::Packed) {
        std::array<std::byte, block_numbers> halves{};
        for (std::size_t done = 0; done < elements.size(); done += halves.size() / 2) {
            const std::size_t pairs = std::min(halves.size() / 2, elements.size() - done);
            for (std::size_t i = 0; i < pairs; ++i) {
                halves[2 * i] = elements[done + i] & std::byte{0x0F};
                halves[2 * i + 1] = elements[done + i] >> 4U;
            }
            add(DType::Float4E2M1Fn, std::span(halves).first(2 * pairs));
        }
        return;
    }
    const std::size_t item = item_bytes(dtype);
    const std::size_t total = elements.size() / item;
    alignas(64) std::array<double, block_numbers> numbers;
    for (std::size_t done = 0; done < total; done += block_numbers) {
        const std::size_t count = std::min(block_numbers, total - done);
        if (const auto block = count == block_numbers ? StatisticsKernel::of_usual_block(dtype, &elements[done * item])
                                                      : std::nullopt) {
            merge(*block);
            continue;
        }
        widen(dtype, &elements[done * item], count, numbers.data());
        merge(StatisticsKernel::of_block(std::span(numbers).first(count)));
    }
}

void Statistics::merge(const Statistics& other)
{
    zeros_ += other.zeros_;
    nans_ += other.nans_;
    infinities_ += other.infinities_;
    if (other.finite_ == 0) {
        return;
    }
    minimum_ = finite_ == 0 ? other.minimum_ : std::min(minimum_, other.minimum_);
    maximum_ = finite_ == 0 ? other.maximum_ : std::max(maximum_, other.maximum_);
    const long double their_share = static_cast<long double>(other.finite_) / (finite_ + other.finite_);
    const long double gap = other.mean_ - mean_;
    squared_deviations_ += other.squared_deviations_ + gap * gap * their_share * finite_;
    mean_ += gap * their_share;
    finite_ += other.finite_;
}

double Statistics::deviation() const
{
    return of_finite(std::sqrt(squared_deviations_ / std::max<std::uint64_t>(finite_, 1)));
}

double Statistics::norm() const
{
    return of_finite(std::sqrt(squared_deviations_ + mean_ * mean_ * finite_));
}

} // namespace shardscope
