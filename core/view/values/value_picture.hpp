#pragma once

#include "core/inspect/values/value_grid.hpp"
#include "core/inspect/values/value_scale.hpp"

#include <array>

namespace shardscope {

/// Which number stands for a cell of several.
enum class Shading : std::uint8_t {
    Extremes,   ///< The one that is furthest from the mean of the window.
    Magnitudes, ///< The greatest absolute value.
    Means,
};

enum class ColorMap : std::uint8_t {
    Sequential, ///< Dark blue to yellow.
    Diverging,  ///< Blue to red, with zero pale in the middle.
};

/// Red, green, blue and alpha.
using Rgba = std::array<std::uint8_t, 4>;

/// For cells that hold a NaN or an infinity. Neither map has it.
inline constexpr Rgba non_finite_color{255, 0, 220, 255};

Rgba color_at(ColorMap map, double fraction);

/// A symbol to draw on a cell, so that it stands out by more than its colour.
struct ValueMark {
    enum class Kind : std::uint8_t { Nan, PlusInfinity, MinusInfinity };

    Kind kind = Kind::Nan;
    int cell = 0;
};

/// The least and the greatest number of a cell, as fractions of the scale.
struct Envelope {
    double low = 0;
    double high = 0;
};

/// All that is drawn of a grid: a heat map or, of a vector, a line plot.
struct ValuePicture {
    std::shared_ptr<const ValueGrid> grid;
    ValueScale scale;
    ColorMap map = ColorMap::Sequential;
    /// Of a heat map: one for each cell.
    std::vector<Rgba> pixels;
    /// Of a line plot: one for each cell, absent if it holds nothing finite.
    std::vector<std::optional<Envelope>> line;
    /// Thinned where they crowd: each cell that is not all finite has a mark of its kind on it or near it.
    std::vector<ValueMark> marks;
};

struct PictureStyle {
    /// Unused for a line plot.
    Shading shading = Shading::Extremes;
    bool logarithmic = false;
};

/// `marks` is how many symbols there is room for.
ValuePicture picture_of(std::shared_ptr<const ValueGrid> grid, PictureStyle style, GridSize marks);

} // namespace shardscope
