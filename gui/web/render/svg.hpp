#pragma once

#include "core/inspect/values/value_scale.hpp"
#include "core/view/plan/map_projection.hpp"
#include "gui/web/render/element.hpp"

/// Figures are laid out in fractions of their frame, so that they fit any page and their text keeps its size.
namespace shardscope::web {

/// A frame, with a name for those who cannot see it.
Element plot(std::string style, std::string label);

/// `tag` is "rect", "image" or "svg".
Element placed(const char* tag, const MapRect& rect, std::string style = {});

Element label_at(double x, double y, std::string style, std::string text);

/// `shape`, with a sentence that shows under the pointer.
Element titled(Element shape, std::string sentence);

enum class Edge : std::uint8_t { Bottom, LeftFalling, LeftRising, RightRising };

void add_axis(Element& frame, Edge edge, std::span<const AxisTick> ticks);

/// A bold title, and a remark at the right.
Element caption(std::string title, std::string remark);

/// Within a group of the class `tints`, which fades it into either theme.
std::string rank_fill(int rank, int ranks);

} // namespace shardscope::web
