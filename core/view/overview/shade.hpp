#pragma once

#include <cstdint>
#include <string>

/// The colours of the overview, so that the window and the page draw alike.
namespace shardscope {

/// 0xRRGGBB on a light and on a dark background.
struct Shade {
    std::uint32_t light = 0;
    std::uint32_t dark = 0;

    bool operator==(const Shade&) const = default;
};

inline constexpr Shade quiet_shade{0xdfe3e8, 0x3d424a};
inline constexpr Shade unknown_shade{0x9aa1ab, 0x7d838c};
inline constexpr Shade plain_shade{0x4a8bd0, 0x4f93d8};
inline constexpr Shade good_shade{0x3f9d63, 0x56b97a};
inline constexpr Shade warning_shade{0xe8962e, 0xe8a444};
inline constexpr Shade bad_shade{0xd1342b, 0xf0605a};

/// From faint at 0 to strong at 1.
Shade ramp_shade(double position);
Shade rank_shade(int rank, int ranks);
/// For text on `fill`.
Shade ink_on(Shade fill);

/// One entry of a legend.
struct Swatch {
    Shade shade;
    std::string label;
    /// For a tooltip; may be empty.
    std::string detail;
};

} // namespace shardscope
