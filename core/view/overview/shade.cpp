#include "core/view/overview/shade.hpp"

#include "core/view/plan/rank_bins.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

namespace shardscope {
namespace {

std::uint32_t blend(std::uint32_t from, std::uint32_t to, double share)
{
    std::uint32_t color = 0;
    for (const unsigned shift : {0U, 8U, 16U}) {
        const double channel = std::lerp(double((from >> shift) & 255U), double((to >> shift) & 255U), share);
        color |= static_cast<std::uint32_t>(std::lround(channel)) << shift;
    }
    return color;
}

std::uint32_t from_hsl(int hue, double saturation, double lightness)
{
    const auto channel = [&](int phase) {
        const double turn = std::fmod(phase + (hue / 30.0), 12);
        const double reach = saturation * std::min(lightness, 1 - lightness);
        return static_cast<std::uint32_t>(
            std::lround(255 * (lightness - (reach * std::clamp(std::min(turn - 3, 9 - turn), -1.0, 1.0)))));
    };
    return (channel(0) << 16U) | (channel(8) << 8U) | channel(4);
}

} // namespace

Shade ramp_shade(double position)
{
    constexpr auto stops = std::to_array<Shade>(
        {{0xe2f1ea, 0x28374d}, {0xa3d6d2, 0x2c5578}, {0x62b0cf, 0x33809f}, {0x3f7fbf, 0x55b0b5}, {0x2d4795, 0xb4e6c4}});
    const double along = (position > 0 ? std::min(position, 1.0) : 0) * (stops.size() - 1);
    const std::size_t stop = std::min(static_cast<std::size_t>(along), stops.size() - 2);
    const double share = along - static_cast<double>(stop);
    return {blend(stops[stop].light, stops[stop + 1].light, share),
            blend(stops[stop].dark, stops[stop + 1].dark, share)};
}

Shade rank_shade(int rank, int ranks)
{
    const auto [hue, is_darker] = rank_tint(rank, ranks);
    return {from_hsl(hue, 0.68, is_darker ? 0.62 : 0.76), from_hsl(hue, 0.45, is_darker ? 0.3 : 0.42)};
}

Shade ink_on(Shade fill)
{
    const auto ink = [](std::uint32_t color) {
        const std::uint32_t luma = (299 * (color >> 16U)) + (587 * ((color >> 8U) & 255U)) + (114 * (color & 255U));
        return luma > 140'000 ? 0x1b1f24U : 0xffffffU;
    };
    return {ink(fill.light), ink(fill.dark)};
}

} // namespace shardscope
