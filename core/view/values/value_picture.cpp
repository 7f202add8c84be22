#include "core/view/values/value_picture.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardscope {
namespace {

double shown_number(const ValueCell& cell, Shading shading, double middle)
{
    switch (shading) {
    case Shading::Magnitudes: return std::max(std::abs(cell.minimum), std::abs(cell.maximum));
    case Shading::Means: return cell.mean;
    case Shading::Extremes: break;
    }
    return cell.maximum - middle >= middle - cell.minimum ? cell.maximum : cell.minimum;
}

/// A logarithmic scale bends at the median magnitude, so that outliers do not wash out all the rest.
double median_magnitude(std::vector<double> numbers)
{
    std::erase(numbers, 0.0);
    if (numbers.empty()) {
        return 0;
    }
    const auto middle = numbers.begin() + (std::ssize(numbers) - 1) / 2;
    std::ranges::nth_element(numbers, middle, {}, [](double number) { return std::abs(number); });
    return std::abs(*middle);
}

std::vector<ValueMark> marks_of(const ValueGrid& grid, GridSize room)
{
    const int width = grid.columns.cells();
    const GridAxis down = GridAxis::of({0, grid.rows.cells()}, std::max(room.rows, 1));
    const GridAxis across = GridAxis::of({0, width}, std::max(room.columns, 1));
    std::vector<std::array<bool, 3>> marked(down.cells() * across.cells());
    std::vector<ValueMark> marks;
    for (int i = 0; i < std::ssize(grid.cells); ++i) {
        const ValueCell& cell = grid.cells[i];
        const std::array holds{cell.has_nan, cell.has_plus_infinity, cell.has_minus_infinity};
        for (std::size_t kind = 0; kind < holds.size(); ++kind) {
            if (holds[kind] &&
                !std::exchange(marked[down.cell_of(i / width) * across.cells() + across.cell_of(i % width)][kind],
                               true)) {
                marks.push_back({static_cast<ValueMark::Kind>(kind), i});
            }
        }
    }
    return marks;
}

} // namespace

Rgba color_at(ColorMap map, double fraction)
{
    // Both keep their order for the colour-blind, and the first in grey too.
    constexpr std::array sequential{0x1b1446, 0x3a3f8c, 0x2c6e9b, 0x21968f, 0x4dbb6c, 0xa9d841, 0xfbec4b};
    constexpr std::array diverging{0x0a2f6b, 0x2a6fba, 0x86b8e0, 0xf5f4f0, 0xf3a577, 0xcf4630, 0x6e0a1c};
    const auto& stops = map == ColorMap::Sequential ? sequential : diverging;
    const double position = std::clamp(fraction, 0.0, 1.0) * (stops.size() - 1);
    const std::size_t below = std::min(static_cast<std::size_t>(position), stops.size() - 2);
    const auto channel = [&](int shift) {
        const double from = (stops[below] >> shift) & 0xff;
        const double to = (stops[below + 1] >> shift) & 0xff;
        return static_cast<std::uint8_t>(std::lround(std::lerp(from, to, position - double(below))));
    };
    return {channel(16), channel(8), channel(0), 255};
}

ValuePicture picture_of(std::shared_ptr<const ValueGrid> grid, PictureStyle style, GridSize marks)
{
    ValuePicture picture{.grid = std::move(grid)};
    const std::vector<ValueCell>& cells = picture.grid->cells;
    const ValueCell& total = picture.grid->total;
    const bool is_line = picture.grid->slice.is_vector();
    picture.marks = marks_of(*picture.grid, marks);

    std::vector<double> shown;
    for (const ValueCell& cell : cells) {
        if (cell.finite > 0) {
            shown.push_back(shown_number(cell, style.shading, total.mean));
        }
    }
    ValueScale& scale = picture.scale;
    if (!shown.empty()) {
        const auto [least, most] = std::ranges::minmax(shown);
        scale = is_line ? ValueScale{total.minimum, total.maximum} : ValueScale{least, most};
    }
    if (!is_line && scale.low < 0 && scale.high > 0) {
        picture.map = ColorMap::Diverging;
        scale.high = std::max(-scale.low, scale.high);
        scale.low = -scale.high;
    }
    if (style.logarithmic) {
        scale.linear_below = median_magnitude(shown);
    }

    auto number = shown.begin();
    for (const ValueCell& cell : cells) {
        if (is_line) {
            picture.line.push_back(
                cell.finite > 0 ? std::optional(Envelope{scale.fraction(cell.minimum), scale.fraction(cell.maximum)})
                                : std::nullopt);
        } else {
            const double fraction = cell.finite > 0 ? scale.fraction(*number++) : 0;
            picture.pixels.push_back(cell.is_all_finite() ? color_at(picture.map, fraction) : non_finite_color);
        }
    }
    return picture;
}

} // namespace shardscope
