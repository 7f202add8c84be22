#include "core/run/load_mapped.hpp"

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/model/error.hpp"
#include "core/model/slabs.hpp"
#include "core/storage/mapping.hpp"

#include <algorithm>
#include <map>

namespace shardscope {
namespace {

/// A process may have only so many mappings, and reading this much is as quick.
constexpr std::uint64_t least_mapped_bytes = std::uint64_t{64} << 10U;

struct PlacedBox {
    FilePlace place;
    std::size_t size_bytes = 0;
    MappedBox* result = nullptr;

    [[nodiscard]] std::uint64_t end_bytes() const { return place.offset_bytes + size_bytes; }
};

bool is_in_c_order(const Shape& strides, const Shape& shape)
{
    const Shape dense = dense_strides(shape);
    for (std::size_t d = 0; d < strides.size(); ++d) {
        if (shape.at(d) > 1 && strides[d] != dense[d]) {
            return false;
        }
    }
    return true;
}

std::optional<PlacedBox> place_box(const Source& source, std::size_t position, const Box& box, MappedBox& result)
try {
    const Leaf& leaf = source.checkpoint().leaves.at(position);
    if (leaf.kind != LeafKind::Tensor || !leaf.damage.empty() || box.empty() || !box.lies_within(leaf.type->shape)) {
        return std::nullopt;
    }
    const StoredTensor stored = source.stored(position);
    const auto holder =
        std::ranges::find_if(stored.boxes, [&](const Box& held) { return intersect(held, box) == box; });
    if (stored.computer || stored.sequential || holder == stored.boxes.end() || !is_one_run(box.shape, holder->shape)) {
        return std::nullopt;
    }
    const Chunk chunk = stored.open(holder - stored.boxes.begin());
    const std::size_t item = item_bytes(leaf.type->dtype);
    const std::size_t size_bytes = box.element_count() * item;
    if (chunk.decode || !is_in_c_order(chunk.strides, holder->shape) ||
        chunk.offset_bytes > chunk.bytes->size_bytes()) {
        return std::nullopt;
    }
    auto place = place_in_file(*chunk.bytes, chunk.offset_bytes + (holder->position_of(box.offset) * item), size_bytes);
    if (!place || place->offset_bytes % item != 0) {
        return std::nullopt;
    }
    return PlacedBox{*std::move(place), size_bytes, &result};
} catch (const Error&) {
    return std::nullopt;
}

/// Of boxes that share bytes only the first is mapped, since writing to one must not change another.
void map_one_file(std::vector<PlacedBox> boxes)
{
    std::ranges::stable_sort(boxes, {}, [](const PlacedBox& box) { return box.place.offset_bytes; });
    const FilePlace& first = boxes.front().place;
    const std::uint64_t size_bytes =
        std::ranges::max(boxes, {}, &PlacedBox::end_bytes).end_bytes() - first.offset_bytes;
    const auto mapping = size_bytes < least_mapped_bytes ? nullptr : map_privately(first, size_bytes);
    std::uint64_t taken_bytes = 0;
    for (const PlacedBox& box : boxes) {
        if (mapping && box.place.offset_bytes >= taken_bytes) {
            *box.result = {{mapping, mapping.get() + (box.place.offset_bytes - first.offset_bytes)}, box.size_bytes};
            taken_bytes = box.end_bytes();
        }
    }
}

} // namespace

MappedBox map_box(const Source& source, std::size_t leaf, const Box& box)
{
    MappedBox result;
    if (auto placed = place_box(source, leaf, box, result)) {
        map_one_file({*std::move(placed)});
    }
    return result;
}

std::vector<MappedBox> map_planned(const Plan& plan, const std::vector<SourcePtr>& sources)
{
    std::vector<MappedBox> results(plan.target.leaves.size());
    std::map<std::tuple<std::string, std::string, std::string>, std::vector<PlacedBox>> by_file;
    for (const PlanEntry& entry : plan.entries) {
        if (!entry.target || entry.verdict != Verdict::Load || entry.pieces.size() != 1) {
            continue;
        }
        const Leaf& leaf = plan.target.leaves[*entry.target];
        const Piece& piece = entry.pieces.front();
        if (leaf.kind != LeafKind::Tensor || leaf.tied_to || piece.is_fill || !piece.axes.empty()) {
            continue;
        }
        const Source& source = *sources[piece.origin.source];
        if (const auto& saved = source.checkpoint().leaves[piece.origin.leaf].type;
            !saved || saved->dtype != leaf.type->dtype) {
            continue;
        }
        if (const auto placed = place_box(source, piece.origin.leaf, piece.from, results[*entry.target])) {
            by_file[{placed->place.path, placed->place.identity, placed->place.version}].push_back(*placed);
        }
    }
    for (auto& [file, boxes] : by_file) {
        map_one_file(std::move(boxes));
    }
    return results;
}

} // namespace shardscope
