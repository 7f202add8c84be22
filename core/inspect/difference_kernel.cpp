#include "core/inspect/difference_kernel.hpp"

#include "core/inspect/difference_squares.hpp"
#include "core/inspect/lanes.hpp"
#include "core/inspect/numbers.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/kernels/vectorised.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

namespace shardscope {
namespace {

using Block = std::array<double, block_numbers>;

bool has_two_parts(DType dtype)
{
    return class_of(dtype) == DTypeClass::Complex || class_of(dtype) == DTypeClass::Packed;
}

bool fits_double(DType dtype)
{
    return !has_two_parts(dtype) && dtype != DType::Int64 && dtype != DType::UInt64;
}

/// Holds any element exactly.
struct Exact {
    long double first = 0;
    long double second = 0;

    [[nodiscard]] bool is_nan() const { return std::isnan(first) || std::isnan(second); }
    [[nodiscard]] bool is_finite() const { return std::isfinite(first) && std::isfinite(second); }
    [[nodiscard]] long double magnitude() const { return second == 0 ? std::abs(first) : std::hypot(first, second); }
    Exact operator-(const Exact& other) const { return {first - other.first, second - other.second}; }
    bool operator==(const Exact& other) const
    {
        return (first == other.first && second == other.second) || (is_nan() && other.is_nan());
    }
};

Exact exact_at(Elements elements, std::size_t i)
{
    const std::byte* const element = &elements.bytes[i * item_bytes(elements.dtype)];
    if (elements.dtype != DType::Int64 && elements.dtype != DType::UInt64) {
        return {to_double(elements.dtype, element), second_component(elements.dtype, element)};
    }
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, sizeof bits);
    return {elements.dtype == DType::UInt64 ? static_cast<long double>(bits) : static_cast<std::int64_t>(bits)};
}

void keep_larger(std::optional<ElementErrors::Largest>& kept, ElementErrors::Largest other)
{
    if (!kept || other.error > kept->error || (other.error == kept->error && other.position < kept->position)) {
        kept = other;
    }
}

/// For a pair that is not the same. `gap` is |a - b| and `size` is |b|.
void note(ElementErrors& errors, bool both_finite, double gap, double size, std::int64_t position, Tolerance tolerance)
{
    if (!both_finite || gap > tolerance.absolute + tolerance.relative * size) {
        ++errors.differing;
        errors.first = errors.first.value_or(position);
    }
    if (!both_finite) {
        ++errors.not_finite;
        return;
    }
    keep_larger(errors.absolute, {gap, position});
    keep_larger(errors.relative, {gap / size, position});
}

/// Counts the pairs outside the tolerance, or gives -1 if any is not finite or may set a record.
SHARDSCOPE_VECTORISED std::int64_t count_ordinary(const double* a, const double* b, Tolerance tolerance,
                                                  double largest_absolute, double largest_relative)
{
    const LaneMask unsigned_bits = LaneMask{} + std::numeric_limits<std::int64_t>::max();
    LaneMask differing{};
    LaneMask ordinary = LaneMask{} - 1;
    for (std::size_t i = 0; i < block_numbers; i += lane_count) {
        const Lanes x = *reinterpret_cast<const Lanes*>(a + i);
        const Lanes y = *reinterpret_cast<const Lanes*>(b + i);
        const auto gap = reinterpret_cast<Lanes>(reinterpret_cast<LaneMask>(x - y) & unsigned_bits);
        const auto size = reinterpret_cast<Lanes>(reinterpret_cast<LaneMask>(y) & unsigned_bits);
        differing -= gap > tolerance.absolute + tolerance.relative * size;
        ordinary &= (gap <= largest_absolute) & ~(gap > largest_relative * size);
    }
    return sum_of_lanes(ordinary) == -static_cast<std::int64_t>(lane_count) ? sum_of_lanes(differing) : -1;
}

/// The same with no tolerance, for a block of float32 or bfloat16 as it is. It may give -1 for a near record too.
SHARDSCOPE_VECTORISED std::int64_t count_ordinary_floats(const std::byte* a, const std::byte* b, bool in_halves,
                                                         const ElementErrors& errors)
{
    // Rounding in float32 must not hide a record.
    const auto nearly = [](double largest) { return static_cast<float>(std::min(largest * 0.999999, 1e38)); };
    const float absolute = nearly(errors.absolute->error);
    const float relative = nearly(errors.relative->error);
    Words equal{};
    Words ordinary = ~Words{};
    for (std::size_t i = 0; i < block_numbers; i += floats_at_once) {
        Floats x[2];
        Floats y[2];
        load_floats(a, i, in_halves, x);
        load_floats(b, i, in_halves, y);
        for (std::size_t k = 0; k < 2; ++k) {
            const auto gap = reinterpret_cast<Floats>(reinterpret_cast<Words>(x[k] - y[k]) & 0x7FFFFFFFU);
            const auto size = reinterpret_cast<Floats>(reinterpret_cast<Words>(y[k]) & 0x7FFFFFFFU);
            equal -= reinterpret_cast<Words>(gap == 0);
            ordinary &= reinterpret_cast<Words>((gap < absolute) & ((gap < relative * size) | (gap == 0)));
        }
    }
    std::int64_t differing = block_numbers;
    for (std::size_t lane = 0; lane < floats_at_once / 2; ++lane) {
        if (ordinary[lane] == 0) {
            return -1;
        }
        differing -= equal[lane];
    }
    return differing;
}

void compare_block(ElementErrors& errors, const Block& a, const Block& b, std::size_t count, std::int64_t position,
                   Tolerance tolerance)
{
    if (count == block_numbers) {
        const std::int64_t differing =
            count_ordinary(a.data(), b.data(), tolerance, errors.absolute ? errors.absolute->error : 0,
                           errors.relative ? errors.relative->error : 0);
        if (differing == 0 || (differing > 0 && errors.first)) {
            errors.differing += differing;
            return;
        }
    }
    for (std::size_t i = 0; i < count; ++i) {
        if (a[i] != b[i] && !(std::isnan(a[i]) && std::isnan(b[i]))) {
            note(errors, std::isfinite(a[i]) && std::isfinite(b[i]), std::abs(a[i] - b[i]), std::abs(b[i]),
                 position + static_cast<std::int64_t>(i), tolerance);
        }
    }
}

/// Of whole blocks. A sum is not finite if an element is not, or if a square overflows.
SHARDSCOPE_VECTORISED DifferenceSquares squares_of_doubles(const double* a, const double* b)
{
    Lanes gaps{};
    Lanes sizes{};
    for (std::size_t i = 0; i < block_numbers; i += lane_count) {
        const Lanes y = *reinterpret_cast<const Lanes*>(b + i);
        const Lanes gap = *reinterpret_cast<const Lanes*>(a + i) - y;
        gaps += gap * gap;
        sizes += y * y;
    }
    return {sum_of_lanes(gaps), sum_of_lanes(sizes)};
}

/// The same for a block of float32 or bfloat16 as it is.
SHARDSCOPE_VECTORISED DifferenceSquares squares_of_floats(const std::byte* a, const std::byte* b, bool in_halves)
{
    Lanes gaps[2]{};
    Lanes sizes[2]{};
    for (std::size_t i = 0; i < block_numbers; i += floats_at_once) {
        Floats x[2];
        Floats y[2];
        load_floats(a, i, in_halves, x);
        load_floats(b, i, in_halves, y);
        for (std::size_t k = 0; k < 2; ++k) {
            const Lanes low{y[k][0], y[k][1], y[k][2], y[k][3]};
            const Lanes high{y[k][4], y[k][5], y[k][6], y[k][7]};
            const Lanes low_gap = Lanes{x[k][0], x[k][1], x[k][2], x[k][3]} - low;
            const Lanes high_gap = Lanes{x[k][4], x[k][5], x[k][6], x[k][7]} - high;
            gaps[k] += low_gap * low_gap + high_gap * high_gap;
            sizes[k] += low * low + high * high;
        }
    }
    return {sum_of_lanes(gaps[0]) + sum_of_lanes(gaps[1]), sum_of_lanes(sizes[0]) + sum_of_lanes(sizes[1])};
}

DifferenceSquares exact_squares(Elements a, Elements b, std::size_t first, std::size_t count)
{
    const auto square = [](const Exact& z) { return z.first * z.first + z.second * z.second; };
    DifferenceSquares squares;
    for (std::size_t i = first; i < first + count; ++i) {
        if (const Exact x = exact_at(a, i), y = exact_at(b, i); y.is_finite()) {
            squares.merge({x.is_finite() ? square(x - y) : 0, square(y)});
        }
    }
    return squares;
}

} // namespace

DifferenceSquares sum_squares(Elements a, Elements b)
{
    const std::size_t a_item = item_bytes(a.dtype);
    const std::size_t b_item = item_bytes(b.dtype);
    const std::size_t total = a.bytes.size() / a_item;
    if (!fits_double(a.dtype) || !fits_double(b.dtype)) {
        return exact_squares(a, b, 0, total);
    }
    const bool in_floats = a.dtype == b.dtype && (a.dtype == DType::Float32 || a.dtype == DType::BFloat16);
    // Only the squares of float64 can vanish in a double.
    const double least = a.dtype == DType::Float64 || b.dtype == DType::Float64 ? 1e-280 : 0;
    alignas(64) Block ours;
    alignas(64) Block theirs;
    DifferenceSquares squares;
    for (std::size_t done = 0; done < total; done += block_numbers) {
        const std::size_t count = std::min(block_numbers, total - done);
        DifferenceSquares block;
        if (in_floats && count == block_numbers) {
            block = squares_of_floats(&a.bytes[done * a_item], &b.bytes[done * b_item], a_item == 2);
        } else {
            widen(a.dtype, &a.bytes[done * a_item], count, ours.data());
            widen(b.dtype, &b.bytes[done * b_item], count, theirs.data());
            std::ranges::fill(std::span(ours).subspan(count), 0.0);
            std::ranges::fill(std::span(theirs).subspan(count), 0.0);
            block = squares_of_doubles(ours.data(), theirs.data());
        }
        const bool is_sound = std::isfinite(block.gap + block.size) && std::min(block.gap, block.size) >= least;
        squares.merge(is_sound ? block : exact_squares(a, b, done, count));
    }
    return squares;
}

void ElementErrors::merge(const ElementErrors& other)
{
    differing += other.differing;
    not_finite += other.not_finite;
    if (other.first) {
        first = std::min(first.value_or(*other.first), *other.first);
    }
    if (other.absolute) {
        keep_larger(absolute, *other.absolute);
        keep_larger(relative, *other.relative);
    }
}

ElementErrors compare_elements(Elements a, Elements b, std::int64_t position, Tolerance tolerance)
{
    ElementErrors errors;
    const std::size_t a_item = item_bytes(a.dtype);
    const std::size_t b_item = item_bytes(b.dtype);
    const std::size_t total = a.bytes.size() / a_item;
    const bool in_doubles = fits_double(a.dtype) && fits_double(b.dtype);
    const bool in_floats = a.dtype == b.dtype && (a.dtype == DType::Float32 || a.dtype == DType::BFloat16) &&
                           tolerance.absolute == 0 && tolerance.relative == 0;
    alignas(64) Block ours;
    alignas(64) Block theirs;
    for (std::size_t done = 0; done < total; done += block_numbers) {
        const std::size_t count = std::min(block_numbers, total - done);
        if (a.dtype == b.dtype && std::memcmp(&a.bytes[done * a_item], &b.bytes[done * b_item], count * a_item) == 0) {
            continue;
        }
        if (in_floats && count == block_numbers && errors.absolute) {
            const std::int64_t differing =
                count_ordinary_floats(&a.bytes[done * a_item], &b.bytes[done * b_item], a_item == 2, errors);
            if (differing >= 0) {
                errors.differing += differing;
                continue;
            }
        }
        if (in_doubles) {
            widen(a.dtype, &a.bytes[done * a_item], count, ours.data());
            widen(b.dtype, &b.bytes[done * b_item], count, theirs.data());
            compare_block(errors, ours, theirs, count, position + static_cast<std::int64_t>(done), tolerance);
            continue;
        }
        for (std::size_t i = done; i < done + count; ++i) {
            if (const Exact x = exact_at(a, i), y = exact_at(b, i); x != y) {
                note(errors, x.is_finite() && y.is_finite(), static_cast<double>((x - y).magnitude()),
                     static_cast<double>(y.magnitude()), position + static_cast<std::int64_t>(i), tolerance);
            }
        }
    }
    return errors;
}

void subtract_elements(Elements a, Elements b, double* out)
{
    const std::size_t total = a.bytes.size() / item_bytes(a.dtype);
    if (!fits_double(a.dtype) || !fits_double(b.dtype)) {
        const bool is_real = !has_two_parts(a.dtype) && !has_two_parts(b.dtype);
        for (std::size_t i = 0; i < total; ++i) {
            const Exact x = exact_at(a, i);
            const Exact y = exact_at(b, i);
            out[i] = x == y ? 0 : static_cast<double>(is_real ? (y - x).first : (y - x).magnitude());
        }
        return;
    }
    widen(b.dtype, b.bytes.data(), total, out);
    Block ours;
    for (std::size_t done = 0; done < total; done += block_numbers) {
        const std::size_t count = std::min(block_numbers, total - done);
        widen(a.dtype, &a.bytes[done * item_bytes(a.dtype)], count, ours.data());
        for (std::size_t i = 0; i < count; ++i) {
            double& y = out[done + i];
            y = y == ours[i] || (std::isnan(y) && std::isnan(ours[i])) ? 0 : y - ours[i];
        }
    }
}

} // namespace shardscope
