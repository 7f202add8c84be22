#include "core/formats/kit/saved_boxes.hpp"

#include "core/model/box_index.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <set>

namespace shardscope {
namespace {

constexpr std::size_t max_replicated_pieces = std::size_t{1} << 22U;

} // namespace

void PieceList::add(int rank, Numbers offset, Numbers shape)
{
    const auto fits = [&](Numbers numbers) {
        return numbers.size() == dimensions_ &&
               std::ranges::all_of(numbers, [](std::int64_t n) { return n >= 0 && n <= max_tensor_bytes; });
    };
    if (!fits(offset) || !fits(shape)) {
        fail(ErrorKind::Corrupt, "a piece of shape {} at {} cannot be part of a tensor of {} dimensions",
             describe(Shape(shape.begin(), shape.end())), describe(Shape(offset.begin(), offset.end())), dimensions_);
    }
    numbers_.push_back(rank);
    numbers_.insert(numbers_.end(), offset.begin(), offset.end());
    numbers_.insert(numbers_.end(), shape.begin(), shape.end());
}

bool PieceList::is_empty(std::size_t piece) const
{
    return std::ranges::count(shape(piece), 0) > 0;
}

Box PieceList::box(std::size_t piece) const
{
    return {{offset(piece).begin(), offset(piece).end()}, {shape(piece).begin(), shape(piece).end()}};
}

Shape PieceList::bounds() const
{
    // The offset of an empty piece can lie past the end, so such pieces count only if there are no others.
    Shape of_all(dimensions_);
    Shape of_filled(dimensions_);
    for (std::size_t piece = 0; piece < size(); ++piece) {
        for (std::size_t d = 0; d < dimensions_; ++d) {
            const std::int64_t end = shape(piece)[d] == 0 ? 0 : offset(piece)[d] + shape(piece)[d];
            of_all[d] = std::max(of_all[d], end);
            of_filled[d] = std::max(of_filled[d], is_empty(piece) ? 0 : end);
        }
    }
    return std::ranges::count(of_filled, 0) > 0 ? of_all : of_filled;
}

struct PieceJoiner::Tiling {
    LayoutPtr layout = replicated_layout();
    /// Each box with elements once, and the piece that it is read from.
    std::vector<Box> boxes;
    std::vector<std::size_t> pieces;
    std::optional<std::string> fault;
};

PieceJoiner::Tiling PieceJoiner::tile(const Key& key) const
{
    const auto& [shape, holders, pieces] = key;
    Tiling tiling;
    std::set<Box> seen;
    std::set<Shard> shards;
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        Box box = pieces.box(piece);
        if (!box.empty() && seen.insert(box).second) {
            tiling.boxes.push_back(box);
            tiling.pieces.push_back(piece);
        }
        if (box.lies_within(shape)) {
            shards.insert({pieces.rank(piece), std::move(box)});
        }
    }
    tiling.fault = coverage_fault(shape, tiling.boxes);
    if (tiling.fault || shards.empty() || (holders != Holders::Listed && shards.size() == 1)) {
        return tiling;
    }
    Layout layout;
    if (holders == Holders::EveryRank) {
        const int ranks = builder_.checkpoint().mesh.ranks();
        if (ranks * tiling.boxes.size() > max_replicated_pieces) {
            return tiling; // Still true, with less detail.
        }
        for (int rank = 0; rank < ranks; ++rank) {
            for (const Box& box : seen) {
                layout.listed.push_back({rank, box});
            }
        }
    } else {
        layout.listed.assign(shards.begin(), shards.end());
    }
    tiling.layout = std::make_shared<const Layout>(std::move(layout));
    return tiling;
}

void PieceJoiner::add(Leaf leaf, PieceList pieces, Holders holders, OpenPiece open, bool sequential,
                      EnvelopeOf envelope)
{
    const std::string& location = builder_.checkpoint().location;
    with_context(location + ": " + quoted_name(leaf), [&] { validate(*leaf.type); });
    auto& [key, tiling] = *tilings_.try_emplace(Key{leaf.type->shape, holders, std::move(pieces)}).first;
    if (!tiling) {
        tiling = std::make_shared<const Tiling>(tile(key));
    }
    leaf.layout = tiling->layout;
    if (tiling->fault) {
        mark_damaged(leaf, say(Cause::Coverage, "its saved pieces do not make up the tensor: {}", *tiling->fault));
    }
    const DType dtype = leaf.type->dtype;
    builder_.add(std::move(leaf),
                 [tiling = tiling, open = std::move(open), dtype, sequential, envelope = std::move(envelope)] {
                     const auto open_box = [&tiling, &open, dtype](std::size_t i) {
                         return open(tiling->pieces[i], {dtype, tiling->boxes[i].shape});
                     };
                     StoredTensor stored{tiling->boxes, open_box, sequential};
                     if (envelope) {
                         stored.envelope = [&tiling, &envelope](std::size_t i) { return envelope(tiling->pieces[i]); };
                     }
                     return stored;
                 });
}

} // namespace shardscope
