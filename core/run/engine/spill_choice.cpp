#include "core/run/engine/spill_choice.hpp"

#include "core/model/slabs.hpp"
#include "core/plan/piece.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope {
namespace {

std::vector<Box> boxes_read(const Reading& reading, const Piece& piece)
{
    return source_boxes(piece, *intersect(reading.region, piece.to));
}

/// The smallest box around all that is read, by this walk and any others.
Box bounds_of(const Reading& reading)
{
    const Shape& shape = reading.reader.type().shape;
    if (reading.walks > 1) {
        return Box::whole(shape);
    }
    Box bounds{shape, Shape(shape.size())};
    Shape ends(shape.size());
    for (const Piece* piece : reading.pieces) {
        for (const Box& box : boxes_read(reading, *piece)) {
            for (std::size_t d = 0; d < shape.size(); ++d) {
                bounds.offset[d] = std::min(bounds.offset[d], box.offset[d]);
                ends[d] = std::max(ends[d], box.end(d));
            }
        }
    }
    std::ranges::transform(ends, bounds.offset, bounds.shape.begin(), std::minus{});
    return bounds;
}

/// A decoder cannot go back, and is not handed from one piece to the next.
bool would_decode_again(const Reading& reading)
{
    const BoxIndex& chunks = reading.reader.chunks();
    const bool is_shared = reading.walks > 1 || reading.pieces.size() > 1;
    return std::ranges::any_of(reading.pieces, [&](const Piece* piece) {
        const Box part = *intersect(reading.region, piece->to);
        const bool is_one_read = reading.slab == reading.region.shape && transposed_shape(*piece) == piece->to.shape;
        if (!is_one_read && (!piece->axes.empty() || reading.reader.is_transposed(piece->from))) {
            return true;
        }
        const auto is_cut = [&](std::size_t i) {
            return part != piece->to || intersect(chunks.boxes()[i], piece->from) != chunks.boxes()[i];
        };
        return is_shared && std::ranges::any_of(chunks.overlapping(piece->from), is_cut);
    });
}

/// The cost of each element, by the first read that a slab makes of `piece`.
double cost_of_element(const Reading& reading, const Piece& piece)
{
    Box part = *intersect(reading.region, piece.to);
    std::ranges::transform(part.shape, reading.slab, part.shape.begin(), [](auto a, auto b) { return std::min(a, b); });
    const bool is_reshaped = transposed_shape(piece) != piece.to.shape;
    const Box run = is_reshaped ? *SlabWalker(part, run_length(part.shape, piece.to.shape)).next() : part;
    double cost = 0;
    for (const Box& box : source_boxes(piece, run)) {
        cost += reading.reader.cost_bytes(box);
    }
    return cost / static_cast<double>(run.element_count());
}

} // namespace

bool is_wasteful(const Reading& reading)
{
    if (reading.reader.is_sequential()) {
        return would_decode_again(reading);
    }
    if (reading.walks == 1 && reading.pieces.size() == 1 && reading.slab == reading.region.shape) {
        return false;
    }
    constexpr std::size_t most_samples = 8;
    const std::size_t step = reading.pieces.size() / most_samples + 1;
    double cost = 0;
    double element_cost = 0;
    for (std::size_t i = 0; i < reading.pieces.size(); ++i) {
        const Piece& piece = *reading.pieces[i];
        element_cost = i % step == 0 ? cost_of_element(reading, piece) : element_cost;
        cost += element_cost * static_cast<double>(intersect(reading.region, piece.to)->element_count());
    }
    // Walks that each read their own part and no more waste nothing, however many they are.
    const double tolerance = 1.5;
    return element_cost > tolerance * static_cast<double>(item_bytes(reading.reader.type().dtype)) &&
           cost * static_cast<double>(reading.walks) > tolerance * reading.reader.cost_bytes(bounds_of(reading));
}

SpillLayout spill_layout(const Reading& reading, std::size_t band_bytes)
{
    const Piece& piece = *reading.pieces.front();
    SpillLayout layout{bounds_of(reading), piece.axes, band_bytes};
    if (layout.order.empty()) {
        layout.order.resize(piece.from.dimensions());
        std::iota(layout.order.begin(), layout.order.end(), 0);
    }
    // The dimensions along which pieces divide the tensor come first, so that each piece lies together.
    std::ranges::stable_partition(layout.order,
                                  [&](std::size_t d) { return piece.from.shape[d] < layout.bounds.shape[d]; });
    return layout;
}

} // namespace shardscope
