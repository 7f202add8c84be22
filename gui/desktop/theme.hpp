#pragma once

#include <QPalette>

namespace shardscope::desktop {

/// Colours that are legible on whatever palette is in use.
QColor dimmed_color(const QPalette& palette);
QColor alert_color(const QPalette& palette);
QColor with_alpha(QColor color, int alpha);

/// A dark palette for the whole application, or else the desktop's own.
void use_dark_palette(bool dark);

} // namespace shardscope::desktop
