#include "core/model/kernels/strided_copy.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace shardscope {
namespace {

/// Strides in bytes.
struct Axis {
    std::int64_t size;
    std::int64_t from;
    std::int64_t to;
};

template <std::size_t Item>
void copy_tiles(const Axis& outer, const Axis& inner, const std::byte* from, std::byte* to)
{
    // A tile goes through a buffer, so that each side is touched in whole cache lines. Rows that lie a power of two
    // apart share a cache set, and would otherwise evict each other before they are used up.
    constexpr std::int64_t tile = Item <= 2 ? 64 : 32;
    std::byte buffer[tile][tile * Item]; // NOLINT(*-avoid-c-arrays)
    for (std::int64_t o0 = 0; o0 < outer.size; o0 += tile) {
        const std::int64_t outers = std::min(tile, outer.size - o0);
        for (std::int64_t i0 = 0; i0 < inner.size; i0 += tile) {
            const std::int64_t inners = std::min(tile, inner.size - i0);
            for (std::int64_t i = 0; i < inners; ++i) {
                const std::byte* const line = from + o0 * outer.from + (i0 + i) * inner.from;
                const std::int64_t step = outer.from;
#pragma GCC unroll 8
                for (std::int64_t o = 0; o < outers; ++o) {
                    std::memcpy(&buffer[o][i * Item], line + o * step, Item);
                }
            }
            for (std::int64_t o = 0; o < outers; ++o) {
                std::byte* const line = to + (o0 + o) * outer.to + i0 * inner.to;
                if (inner.to == Item) {
                    std::memcpy(line, buffer[o], inners * Item);
                    continue;
                }
                for (std::int64_t i = 0; i < inners; ++i) {
                    std::memcpy(line + i * inner.to, &buffer[o][i * Item], Item);
                }
            }
        }
    }
}

void copy_plane(const Axis& outer, const Axis& inner, std::int64_t item, const std::byte* from, std::byte* to)
{
    if (inner.from == item && inner.to == item) {
        for (std::int64_t o = 0; o < outer.size; ++o) {
            std::memcpy(to + o * outer.to, from + o * outer.from, inner.size * item);
        }
        return;
    }
    switch (item) {
    case 1: copy_tiles<1>(outer, inner, from, to); break;
    case 2: copy_tiles<2>(outer, inner, from, to); break;
    case 4: copy_tiles<4>(outer, inner, from, to); break;
    case 8: copy_tiles<8>(outer, inner, from, to); break;
    default: copy_tiles<16>(outer, inner, from, to); break;
    }
}

void copy_axes(std::span<const Axis> axes, std::int64_t item, const std::byte* from, std::byte* to)
{
    if (axes.size() == 2) {
        copy_plane(axes[0], axes[1], item, from, to);
        return;
    }
    for (std::int64_t i = 0; i < axes[0].size; ++i) {
        copy_axes(axes.subspan(1), item, from + i * axes[0].from, to + i * axes[0].to);
    }
}

} // namespace

void copy_strided(const Shape& shape, std::size_t item_bytes, const std::byte* from, const Shape& from_strides,
                  std::byte* to, const Shape& to_strides)
{
    const auto item = static_cast<std::int64_t>(item_bytes);
    std::vector<Axis> sorted;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        if (shape[d] == 0) {
            return;
        }
        if (shape[d] > 1) {
            sorted.push_back({shape[d], from_strides[d] * item, to_strides[d] * item});
        }
    }
    std::ranges::sort(sorted, std::greater{}, &Axis::to);

    std::vector<Axis> axes;
    for (const Axis& axis : sorted) {
        if (!axes.empty() && axes.back().from == axis.from * axis.size && axes.back().to == axis.to * axis.size) {
            axes.back() = {axes.back().size * axis.size, axis.from, axis.to};
        } else {
            axes.push_back(axis);
        }
    }
    if (axes.size() < 2) {
        axes.insert(axes.begin(), 2 - axes.size(), {1, item, item});
    } else if (axes.back().from != item) {
        // The plane is made of the axis that is fastest in the target and the one that is fastest in the source.
        std::iter_swap(std::min_element(axes.begin(), axes.end() - 1,
                                        [](const Axis& a, const Axis& b) { return a.from < b.from; }),
                       axes.end() - 2);
    }
    copy_axes(axes, item, from, to);
}

void copy_box(const Box& part, std::size_t item_bytes, const std::byte* from, const Box& from_box, std::byte* to,
              const Box& to_box)
{
    copy_strided(part.shape, item_bytes, from + from_box.position_of(part.offset) * item_bytes,
                 dense_strides(from_box.shape), to + to_box.position_of(part.offset) * item_bytes,
                 dense_strides(to_box.shape));
}

} // namespace shardscope
