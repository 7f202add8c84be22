#include "gui/web/render/svg.hpp"

#include "core/view/plan/rank_bins.hpp"

#include <fmt/format.h>

namespace shardscope::web {
namespace {

std::string percent(double fraction)
{
    return fmt::format("{:.3f}%", 100 * fraction);
}

} // namespace

Element plot(std::string style, std::string label)
{
    return Element("svg", {{"class", "plot " + std::move(style)}, {"role", "img"}, {"aria-label", std::move(label)}});
}

Element placed(const char* tag, const MapRect& rect, std::string style)
{
    Element shape(tag, {{"x", percent(rect.x)},
                        {"y", percent(rect.y)},
                        {"width", percent(rect.width)},
                        {"height", percent(rect.height)}});
    if (!style.empty()) {
        shape.set("class", std::move(style));
    }
    return shape;
}

Element label_at(double x, double y, std::string style, std::string text)
{
    return Element("text", {{"x", percent(x)}, {"y", percent(y)}, {"class", std::move(style)}}, std::move(text));
}

Element titled(Element shape, std::string sentence)
{
    shape.add(Element("title", {}, std::move(sentence)));
    return shape;
}

void add_axis(Element& frame, Edge edge, std::span<const AxisTick> ticks)
{
    for (const AxisTick& tick : ticks) {
        switch (edge) {
        case Edge::Bottom: frame.add(label_at(tick.at, 1, "tick below", tick.label)); break;
        case Edge::LeftFalling: frame.add(label_at(0, tick.at, "tick left", tick.label)); break;
        case Edge::LeftRising: frame.add(label_at(0, 1 - tick.at, "tick left", tick.label)); break;
        case Edge::RightRising: frame.add(label_at(1, 1 - tick.at, "tick right", tick.label)); break;
        }
    }
}

Element caption(std::string title, std::string remark)
{
    Element line("figcaption");
    line.add(Element("b", {}, std::move(title)));
    line.add(styled("span", "dim", std::move(remark)));
    return line;
}

std::string rank_fill(int rank, int ranks)
{
    const RankTint tint = rank_tint(rank, ranks);
    return fmt::format("hsl({} 68% {}%)", tint.hue, tint.is_darker ? 30 : 55);
}

} // namespace shardscope::web
