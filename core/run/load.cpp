#include "core/run/load.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/model/fail.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/shared_readers.hpp"
#include "core/run/engine/team_steps.hpp"
#include "core/run/write/copying.hpp"
#include "core/run/write/read_back.hpp"

#include <algorithm>
#include <array>
#include <mutex>

namespace shardscope {
namespace {

LeafSurprises load(Workers& workers, std::span<const Source* const> sources, const Checkpoint& tree,
                   std::span<const LoadRequest> requests,
                   const std::function<std::vector<Piece>(std::size_t leaf)>& pieces_of, OwedChecks* owed = nullptr)
{
    PartUses uses;
    std::uint64_t total_bytes = 0;
    for (const LoadRequest& request : requests) {
        const Leaf& leaf = tree.leaves.at(request.leaf);
        require_box_within(tree, leaf, request.box);
        const std::size_t needed = request.box.element_count() * item_bytes(leaf.type->dtype);
        if (!request.consume && request.into.size() != needed) {
            fail(ErrorKind::Usage, "{} of {} takes {} bytes, but the buffer has {}", describe(request.box),
                 quoted_name(leaf), needed, request.into.size());
        }
        total_bytes += needed;
        uses.add(sources, pieces_of(request.leaf), request.box);
    }
    workers.begin(Phase::Copying, total_bytes);
    LeafSurprises surprises;
    std::mutex surprises_mutex;
    auto next = requests.begin();
    const auto next_walk = [&]() -> std::optional<LeafWalk> {
        if (next == requests.end()) {
            return std::nullopt;
        }
        const LoadRequest& request = *next++;
        return LeafWalk{.type = *tree.leaves[request.leaf].type,
                        .pieces = pieces_of(request.leaf),
                        .consume =
                            [&request, item = item_bytes(tree.leaves[request.leaf].type->dtype)](
                                const Box& slab, std::span<const std::byte> bytes, WorkerMemory& /*memory*/) {
                                request.consume(request.box.position_of(slab.offset) * item, bytes);
                            },
                        .on_surprises =
                            [&, leaf = request.leaf](const Surprises& met) {
                                const std::scoped_lock lock(surprises_mutex);
                                surprises[leaf] += met;
                            },
                        .region = request.box,
                        .into = request.consume ? std::span<std::byte>() : request.into};
    };
    walk_leaves(workers, sources, next_walk, {.uses = &uses, .owed = owed});
    return surprises;
}

} // namespace

void load_boxes(const Source& source, std::span<const LoadRequest> requests, const WorkOptions& options)
{
    const Checkpoint& checkpoint = source.checkpoint();
    for (const LoadRequest& request : requests) {
        require_readable(checkpoint, request.leaf);
    }
    Workers workers(options);
    load(workers, std::array{&source}, checkpoint, requests,
         [&](std::size_t leaf) { return whole_leaf(checkpoint, {0, leaf}).pieces; });
}

std::vector<Notice> load_planned(const Plan& plan, const std::vector<SourcePtr>& sources,
                                 std::span<const LoadRequest> requests, const WorkOptions& options, Team* team)
{
    std::vector<const PlanEntry*> entries(plan.target.leaves.size());
    for (const PlanEntry& entry : plan.entries) {
        if (entry.target) {
            entries[*entry.target] = &entry;
        }
    }
    for (const LoadRequest& request : requests) {
        if (const Leaf& leaf = plan.target.leaves.at(request.leaf);
            !leaf.has_data() || entries[request.leaf]->verdict != Verdict::Load) {
            fail(ErrorKind::Usage, "the plan loads no data for {}", quoted_name(leaf));
        }
    }
    const std::vector<const Source*> pointers = pointers_to(sources);
    const auto load_with = [&](Workers& workers, OwedChecks* owed) {
        require_equal_copies(plan, pointers, workers);
        const auto pieces_of = [&](std::size_t leaf) { return entries[leaf]->pieces; };
        return surprise_warnings(plan.target, load(workers, pointers, plan.target, requests, pieces_of, owed));
    };
    if (team == nullptr) {
        Workers workers(options);
        return load_with(workers, nullptr);
    }
    TeamSteps steps(*team, options);
    Workers workers(steps.work());
    OwedChecks owed;
    std::vector<Notice> warnings;
    steps.watched([&] { warnings = load_with(workers, &owed); });
    owed.settle(steps, team->member(), pointers, workers);
    return warnings;
}

} // namespace shardscope
