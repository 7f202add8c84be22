#include "core/inspect/values/value_scan.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/slabs.hpp"
#include "core/run/engine/leaf_walk.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace shardscope {

void scan_box(const Source& source, std::size_t leaf, const Box& box, const WorkOptions& options,
              const std::function<void(const Box& slab, std::span<const std::byte> bytes)>& consume)
{
    const TensorReader reader(source, leaf);
    require_box_within(source.checkpoint(), source.checkpoint().leaves[leaf], box);
    const std::size_t item = item_bytes(reader.type().dtype);
    Workers workers(options);
    workers.begin(Phase::Verifying, box.element_count() * item);

    if (box.shape == reader.type().shape) {
        std::optional<LeafWalk> walk = whole_leaf(source.checkpoint(), {0, leaf});
        walk->consume = [&](const Box& slab, auto bytes, WorkerMemory& /*memory*/) { consume(slab, bytes); };
        walk_leaves(workers, std::array{&source}, [&] { return std::exchange(walk, std::nullopt); });
        return;
    }

    // A walk would complete the checksums, and so read whole chunks for the sake of a corner of them.
    const std::size_t slab_bytes = reader.is_transposed(box) ? workers.buffer_bytes() : std::size_t{1} << 20U;
    const auto slab_elements = static_cast<std::int64_t>(std::min(slab_bytes, workers.buffer_bytes()) / item);
    SlabWalker tasks(box, reader.is_sequential() ? box.element_count() : slab_elements * 16);
    workers.run([&]() -> Workers::Task {
        const auto task = tasks.next();
        if (!task) {
            return {};
        }
        return [&, part = *task](WorkerMemory& memory) {
            TensorCursor cursor(reader, memory.scratch, workers.buffer_bytes());
            SlabWalker slabs(part, slab_elements);
            while (const auto slab = slabs.next()) {
                const auto bytes = memory.slab.take(slab->element_count() * item);
                cursor.read(*slab, bytes);
                consume(*slab, bytes);
                workers.advance(bytes.size());
            }
        };
    });
}

} // namespace shardscope
