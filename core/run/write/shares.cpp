#include "core/run/write/shares.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope {
namespace {

/// Orders boxes by their extents in every dimension but `along`.
std::strong_ordering compare_faces(const Box& a, const Box& b, std::size_t along)
{
    for (std::size_t d = 0; d < a.dimensions(); ++d) {
        const auto order = std::pair(a.offset[d], a.shape[d]) <=> std::pair(b.offset[d], b.shape[d]);
        if (d != along && std::is_neq(order)) {
            return order;
        }
    }
    return std::strong_ordering::equal;
}

std::vector<Region> join_along(std::vector<Region> regions, std::size_t along)
{
    std::ranges::sort(regions, [along](const Region& a, const Region& b) {
        const auto order = compare_faces(a.box, b.box, along);
        return std::is_eq(order) ? a.box.offset[along] < b.box.offset[along] : std::is_lt(order);
    });
    std::vector<Region> joined;
    for (Region& region : regions) {
        if (!joined.empty() && joined.back().box.end(along) == region.box.offset[along] &&
            std::is_eq(compare_faces(joined.back().box, region.box, along))) {
            joined.back().box.shape[along] += region.box.shape[along];
            joined.back().parts.insert(joined.back().parts.end(), region.parts.begin(), region.parts.end());
        } else {
            joined.push_back(std::move(region));
        }
    }
    return joined;
}

} // namespace

std::vector<int> divide_by_bytes(std::span<const std::uint64_t> file_bytes, int members)
{
    std::vector<int> owners(file_bytes.size());
    if (std::ssize(owners) <= members) {
        std::iota(owners.begin(), owners.end(), 0);
        return owners;
    }
    const std::uint64_t share = std::reduce(file_bytes.begin(), file_bytes.end()) / members + 1;
    std::uint64_t before = 0;
    for (std::size_t i = 0; i < owners.size(); ++i) {
        owners[i] = static_cast<int>((before + file_bytes[i] / 2) / share);
        before += file_bytes[i];
    }
    return owners;
}

std::vector<Region> join_boxes(std::span<const Box> boxes, std::span<const std::size_t> chosen)
{
    std::vector<Region> regions;
    for (const std::size_t i : chosen) {
        if (!boxes[i].empty()) {
            regions.push_back({boxes[i], {i}});
        }
    }
    for (std::size_t d = regions.empty() ? 0 : regions.front().box.dimensions(); d-- > 0;) {
        regions = join_along(std::move(regions), d);
    }
    for (Region& region : regions) {
        std::ranges::sort(region.parts);
    }
    return regions;
}

} // namespace shardscope
