#include "core/plan/check/cover.hpp"

#include <algorithm>
#include <deque>

namespace shardscope::check {
namespace {

struct Weighted {
    const Box* box;
    std::int64_t weight;
};

/// Orders boxes by their ranges from dimension `first` on.
std::strong_ordering compare_from(std::size_t first, const Box& a, const Box& b)
{
    for (std::size_t d = first; d < a.dimensions(); ++d) {
        if (const auto order = std::pair(a.offset[d], a.shape[d]) <=> std::pair(b.offset[d], b.shape[d]); order != 0) {
            return order;
        }
    }
    return std::strong_ordering::equal;
}

/// Finds the first point, in C order, at which the weights of the boxes over it do not add up to 0, looking at
/// dimensions `d` and after. Fills in those coordinates of `point` and gives the sum, or 0 if there is no such point.
std::int64_t first_imbalance(std::span<const Weighted> boxes, std::size_t d, Shape& point)
{
    if (d == point.size()) {
        std::int64_t sum = 0;
        for (const Weighted& each : boxes) {
            sum += each.weight;
        }
        return sum;
    }
    struct Face {
        std::int64_t at;
        Weighted rest;
    };
    std::vector<Face> faces;
    faces.reserve(2 * boxes.size());
    for (const auto& [box, weight] : boxes) {
        faces.push_back({box->offset[d], {box, weight}});
        faces.push_back({box->end(d), {box, -weight}});
    }
    std::ranges::sort(faces, [&](const Face& a, const Face& b) {
        return a.at != b.at ? a.at < b.at : compare_from(d + 1, *a.rest.box, *b.rest.box) < 0;
    });

    std::vector<Weighted> plane;
    for (std::size_t i = 0; i < faces.size(); ++i) {
        if (!plane.empty() && compare_from(d + 1, *plane.back().box, *faces[i].rest.box) == 0) {
            plane.back().weight += faces[i].rest.weight;
            if (plane.back().weight == 0) {
                plane.pop_back();
            }
        } else {
            plane.push_back(faces[i].rest);
        }
        if (!plane.empty() && (i + 1 == faces.size() || faces[i + 1].at != faces[i].at)) {
            if (const std::int64_t sum = first_imbalance(plane, d + 1, point)) {
                point[d] = faces[i].at;
                return sum;
            }
            plane.clear();
        }
    }
    return 0;
}

/// A box with its first corner at `point` that each of `boxes` either holds whole or does not touch.
Box uniform_region(const Shape& shape, const Shape& point, std::span<const Weighted> boxes)
{
    const Box corner{point, Shape(point.size(), 1)};
    Box region{point, shape};
    for (std::size_t d = 0; d < shape.size(); ++d) {
        region.shape[d] -= point[d];
    }
    for (const Weighted& each : boxes) {
        region = overlaps(*each.box, corner) ? *intersect(region, *each.box) : region;
    }
    // Boxes that start beside the point narrow the region first, so that those further on cut it only if they must.
    for (std::size_t d = shape.size(); d-- > 0;) {
        for (const Weighted& each : boxes) {
            const Box& box = *each.box;
            if (box.offset[d] > point[d] && overlaps(box, region) &&
                std::ranges::equal(std::span(box.offset).first(d), std::span(point).first(d), std::less_equal{})) {
                region.shape[d] = box.offset[d] - point[d];
            }
        }
    }
    return region;
}

} // namespace

std::vector<Miscount> miscounts(const Shape& shape, std::span<const Box> boxes, std::size_t most)
{
    std::deque<Box> owned{Box::whole(shape)};
    if (owned.front().empty() || (boxes.size() == 1 && boxes.front() == owned.front())) {
        return {};
    }
    std::vector<Weighted> weighted{{&owned.front(), -1}};
    for (const Box& box : boxes) {
        if (!box.empty()) {
            weighted.push_back({&box, 1});
        }
    }
    std::vector<Miscount> found;
    for (Shape point(shape.size()); found.size() < most;) {
        const std::int64_t excess = first_imbalance(weighted, 0, point);
        if (excess == 0) {
            break;
        }
        // Once named, a region is evened out so that the next one shows.
        const Box& region = owned.emplace_back(uniform_region(shape, point, weighted));
        weighted.push_back({&region, -excess});
        found.push_back({region, excess + 1});
    }
    return found;
}

} // namespace shardscope::check
