#include "core/run/scan.hpp"

#include "core/formats/tensor_reader.hpp"
#include "core/model/slabs.hpp"
#include "core/run/id_table_io.hpp"
#include "core/run/leaf_walk.hpp"

#include <algorithm>
#include <array>

namespace shardscope {

void stream_leaf(const Source& source, std::size_t leaf, const std::optional<Box>& box,
                 const std::function<void(std::span<const std::byte>)>& consume)
{
    const TensorReader reader(source, leaf);
    const Box wanted = box.value_or(Box::whole(reader.type().shape));
    require_box_within(source.checkpoint(), source.checkpoint().leaves[leaf], wanted);
    const std::size_t item = item_bytes(reader.type().dtype);
    const std::size_t slab_bytes = std::size_t{reader.is_transposed(wanted) ? 32U : 1U} << 20U;

    WorkerMemory memory;
    TensorCursor cursor(reader, memory.scratch);
    SlabWalker slabs(wanted, static_cast<std::int64_t>(slab_bytes / item));
    while (const auto slab = slabs.next()) {
        const auto bytes = memory.slab.take(slab->element_count() * item);
        cursor.read(*slab, bytes);
        consume(bytes);
    }
    if (wanted.shape == reader.type().shape) {
        reader.finish();
    }
}

VerifyReport verify_checkpoint(const Source& source, const WorkOptions& options)
{
    const std::vector<Leaf>& leaves = source.checkpoint().leaves;
    VerifyReport report;
    for (const Leaf& leaf : leaves) {
        report.leaves_read += leaf.has_data() ? 1 : 0;
        report.bytes_read += leaf.size_bytes();
    }
    Workers workers(options);
    workers.begin(Phase::Verifying, report.bytes_read);

    std::mutex mutex;
    std::size_t next = 0;
    walk_leaves(workers, std::array{&source}, [&]() -> std::optional<LeafWalk> {
        while (next < leaves.size() && !leaves[next].has_data() && leaves[next].damage.empty()) {
            ++next;
        }
        if (next == leaves.size()) {
            return std::nullopt;
        }
        const std::size_t leaf = next++;
        LeafWalk walk = whole_leaf(source.checkpoint(), {0, leaf});
        walk.consume = [](const auto&... /*slab*/) {};
        walk.on_damage = [&, leaf](const Error& error) {
            const std::scoped_lock lock(mutex);
            report.findings.push_back({leaf, error.what()});
        };
        return walk;
    });
    std::ranges::sort(report.findings, {}, &Finding::leaf);

    for (auto& [leaf, fault] : id_table_faults(source)) {
        if (std::ranges::count(report.findings, fault, &Finding::message) == 0) {
            report.findings.push_back({leaf, std::move(fault)});
        }
    }
    for (std::string& fault : source.check_files()) {
        if (std::ranges::none_of(report.findings,
                                 [&](const Finding& finding) { return finding.message.ends_with(fault); })) {
            report.findings.push_back({std::nullopt, std::move(fault)});
        }
    }
    return report;
}

} // namespace shardscope
