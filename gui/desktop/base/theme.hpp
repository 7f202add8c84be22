#pragma once

#include "core/view/overview/shade.hpp"

#include <QPalette>

namespace shardscope::desktop {

/// Colours that are legible on whatever palette is in use.
QColor dimmed_color(const QPalette& palette);
QColor alert_color(const QPalette& palette);
QColor success_color(const QPalette& palette);
/// For bars and cells.
QColor chart_color(const QPalette& palette);
/// A background for text. Few ranks get hues that are far apart, and many get a ramp.
QColor rank_color(const QPalette& palette, int rank, int ranks);
QColor color_of(const QPalette& palette, Shade shade);
QColor with_alpha(QColor color, int alpha);

/// A dark palette for the whole application, or else the desktop's own.
void use_dark_palette(bool dark);

} // namespace shardscope::desktop
