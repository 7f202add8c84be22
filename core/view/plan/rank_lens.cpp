#include "core/view/plan/rank_lens.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/rank_view.hpp"

#include <set>

namespace shardscope {
namespace {

void require_valid_layouts(const Checkpoint& target)
{
    std::set<std::pair<const Layout*, Shape>> seen;
    for (const Leaf& leaf : target.leaves) {
        if (leaf.type && seen.emplace(leaf.layout.get(), leaf.type->shape).second) {
            if (const auto fault = layout_fault(*leaf.layout, target.mesh, leaf.type->shape)) {
                fail(ErrorKind::Corrupt, "No rank's view can be shown, because of {}: {}", quoted_name(leaf), *fault);
            }
        }
    }
}

/// " (dp 1, tp 0)", or nothing on a mesh of one axis.
std::string coordinates_of(const Mesh& mesh, int rank)
{
    std::vector<std::string> parts;
    parts.reserve(mesh.axes().size());
    for (std::size_t axis = 0; axis < mesh.axes().size(); ++axis) {
        parts.push_back(fmt::format("{} {}", printable(mesh.axes()[axis].name), mesh.coordinate(rank, axis)));
    }
    return parts.size() > 1 ? " (" + join(parts, ", ") + ")" : "";
}

} // namespace

RankLens rank_lens(const Outline& outline, const PlanPreview& preview, int rank)
{
    if (!preview.check().passed()) {
        require_valid_layouts(preview.plan().target);
    }
    const RankManifest manifest = rank_manifest(preview.plan(), rank);
    RankLens lens{
        std::vector<bool>(outline.size()), std::vector<std::uint64_t>(outline.size()),
        std::vector<std::string>(outline.size()),
        fmt::format("New rank {}{} has {} and loads {}", rank, coordinates_of(preview.plan().target.mesh, rank),
                    count_of(manifest.tree.leaves.size(), "leaf", "leaves"), format_bytes(manifest.size_bytes))};
    for (std::size_t i = 0; i < manifest.portions.size(); ++i) {
        const Leaf& leaf = manifest.tree.leaves[i];
        const NodeId node = preview.nodes[manifest.portions[i].entry];
        std::vector<std::string> boxes;
        for (const Box& box : manifest.portions[i].boxes) {
            boxes.push_back(describe(box));
            lens.size_bytes[node] += leaf.has_data() ? TensorType{leaf.type->dtype, box.shape}.size_bytes() : 0;
        }
        lens.portions[node] = lens.held[node] ? "in several tensors" : join(boxes, " + ");
        lens.held[node] = true;
    }
    for (NodeId node = outline.size(); node-- > root_node + 1;) {
        lens.size_bytes[outline[node].parent] += lens.size_bytes[node];
    }
    return lens;
}

} // namespace shardscope
