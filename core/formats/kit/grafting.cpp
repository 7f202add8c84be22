#include "core/formats/kit/grafting.hpp"

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/model/damage.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/step_contents.hpp"

namespace shardscope {
namespace {

/// For a leaf of a format with no checksums, in a checkpoint that has some.
StoredTensor without_checksums(StoredTensor stored)
{
    stored.open = [open = std::move(stored.open)](std::size_t i) {
        Chunk chunk = open(i);
        chunk.lacks_checksum = true;
        return chunk;
    };
    return stored;
}

} // namespace

void graft_source(SourceBuilder& builder, const SourcePtr& source, const std::string& path, std::optional<int> rank)
{
    Checkpoint part = source->checkpoint();
    Checkpoint& whole = builder.checkpoint();
    move_paths(part, [&](const std::string& inner) { return inner.empty() ? path : path + '/' + inner; });
    if (part.root && part.leaves.empty()) {
        builder.add({.path = path, .kind = LeafKind::Value, .value = EmptyContainer{part.root->container}});
    } else if (part.root && *part.root != NodeInfo{}) {
        whole.nodes[path] = *part.root;
    }
    whole.nodes.merge(part.nodes);

    LayoutMemo<LayoutPtr> on_other_mesh;
    for (std::size_t i = 0; i < part.leaves.size(); ++i) {
        Leaf& leaf = part.leaves[i];
        leaf.rank = leaf.rank ? leaf.rank : rank;
        if (part.mesh != whole.mesh && leaf.type) {
            const bool is_whole = part.mesh.ranks() == 1 || !leaf.damage.empty() || *leaf.layout == Layout{};
            leaf.layout = is_whole ? replicated_layout() : on_other_mesh.get(leaf.layout, leaf.type->shape, [&] {
                return std::make_shared<const Layout>(Layout{.listed = shards_of(leaf, part.mesh)});
            });
        }
        builder.add(std::move(leaf), [source, i] {
            return source->checkpoint().has_checksums ? source->stored(i) : without_checksums(source->stored(i));
        });
    }
}

} // namespace shardscope
