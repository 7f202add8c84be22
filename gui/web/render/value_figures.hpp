#pragma once

#include "core/inspect/values/value_histogram.hpp"
#include "core/view/values/value_picture.hpp"
#include "gui/web/render/element.hpp"

namespace shardscope::web {

/// A heat map with its colour bar or, of a vector, a line plot.
Element picture_figure(const ValuePicture& picture, const std::string& title);

Element histogram_figure(const ValueHistogram& histogram, bool logarithmic, const std::string& title);

} // namespace shardscope::web
