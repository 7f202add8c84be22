#include "core/view/tree/survey.hpp"

#include "core/inspect/health.hpp"
#include "core/model/damage.hpp"
#include "core/run/real_values.hpp"

#include <algorithm>
#include <cmath>

namespace shardscope {
namespace {

/// Bounds the memory for the statistics of shards, whatever the number of leaves and ranks.
constexpr std::size_t most_shards_held = std::size_t{1} << 18U;

void keep_most_notable(std::vector<ShardStatistics>& shards, std::size_t most)
{
    std::ranges::stable_sort(shards, std::greater<>(), [](const ShardStatistics& shard) {
        return std::pair(shard.statistics.nans() + shard.statistics.infinities(), magnitude(shard.statistics));
    });
    if (shards.size() > most) {
        shards.resize(most);
        shards.shrink_to_fit();
    }
}

/// Calls `take` with the statistics of each of `tensors`, reading few enough at a time for their shards to fit.
void gather_in_batches(const Source& source, std::span<const std::size_t> tensors, const WorkOptions& options,
                       const std::function<void(LeafStatistics&)>& take)
{
    const Checkpoint& checkpoint = source.checkpoint();
    Progress before{.phase = Phase::Verifying};
    for (const std::size_t leaf : tensors) {
        before.total_bytes += checkpoint.leaves[leaf].size_bytes();
    }
    WorkOptions each = options;
    if (options.on_progress) {
        each.on_progress = [&](const Progress& batch) {
            options.on_progress({before.phase, before.done_bytes + batch.done_bytes, before.total_bytes});
        };
    }
    const std::size_t batch_size =
        std::max<std::size_t>(1, most_shards_held / static_cast<std::size_t>(checkpoint.mesh.ranks()));
    while (!tensors.empty()) {
        const auto batch = tensors.first(std::min(batch_size, tensors.size()));
        for (LeafStatistics& result : gather_statistics(source, batch, true, each)) {
            before.done_bytes += checkpoint.leaves[result.leaf].size_bytes();
            take(result);
        }
        tensors = tensors.subspan(batch.size());
    }
}

} // namespace

struct Survey::Scan {
    struct Node {
        Statistics whole;
        std::vector<ShardStatistics> shards;
        std::size_t shard_count = 0;
        std::size_t dequantised = 0;
    };
    std::vector<Node> nodes;
};

bool has_non_finite(const Statistics& statistics)
{
    return statistics.nans() != 0 || statistics.infinities() != 0;
}

double magnitude(const Statistics& statistics)
{
    return std::fmax(0, std::fmax(-statistics.minimum(), statistics.maximum()));
}

Survey Survey::scanned(const Source& source, const WorkOptions& options) const
{
    const SourcePtr borrowed(SourcePtr(), &source);
    return scanned(RealValues{.saved = borrowed, .source = borrowed}, options);
}

Survey Survey::scanned(const RealValues& real, const WorkOptions& options) const
{
    const Outline& tree = outline();
    Survey next = *this;
    Scan scan{std::vector<Scan::Node>(tree.size())};
    const auto is_scale = [&](NodeId node) { return tree[node].leaf && !real.position_of(*tree[node].leaf); };
    const auto measure = [&](const Source& source, bool scales, const WorkOptions& work) {
        const std::vector<Leaf>& leaves = source.checkpoint().leaves;
        std::vector<std::size_t> tensors;
        std::vector<NodeId> node_of(leaves.size());
        for (NodeId node = 0; node < tree.size(); ++node) {
            if (const auto& saved = tree[node].leaf; saved && is_scale(node) == scales) {
                if (const std::size_t position = real.position_of(*saved).value_or(*saved);
                    leaves[position].kind == LeafKind::Tensor) {
                    tensors.push_back(position);
                    node_of[position] = node;
                }
            }
        }
        std::ranges::sort(tensors); // The saved order is the nearest to that of the files.
        const std::size_t most_each = std::clamp<std::size_t>(most_shards_held / (tensors.size() + 1), 2, 64);
        gather_in_batches(source, tensors, work, [&](LeafStatistics& result) {
            const NodeId node = node_of[result.leaf];
            const std::size_t saved = tree[node].leaf.value();
            const std::size_t shard_count = result.shards.size();
            keep_most_notable(result.shards, most_each);
            scan.nodes[node] = {result.whole, std::move(result.shards), shard_count, real.changes.count(saved)};
            if (!result.damage.empty()) {
                next.damage_[saved] = std::move(result.damage);
            }
        });
    };
    if (real.source != real.saved) {
        WorkOptions unwatched = options;
        unwatched.on_progress = nullptr;
        measure(*real.saved, true, unwatched);
    }
    measure(*real.source, false, options);
    for (NodeId node = tree.size() - 1; node != root_node; --node) {
        if (!is_scale(node)) {
            Scan::Node& parent = scan.nodes[tree[node].parent];
            parent.whole.merge(scan.nodes[node].whole);
            parent.dequantised += scan.nodes[node].dequantised;
        }
    }
    next.scan_ = std::make_shared<const Scan>(std::move(scan));
    next.count_damage();
    return next;
}

Survey Survey::verified(const Source& source, const WorkOptions& options) const
{
    Survey next(outline(), face_);
    next.scan_ = scan_;
    const Checkpoint& checkpoint = source.checkpoint();
    const Health health = check_health(source, options);
    for (const Finding& finding : health.report.findings) {
        if (finding.leaf) {
            next.damage_.try_emplace(*finding.leaf, reason_of(checkpoint, finding));
        } else {
            next.file_faults_.push_back(finding.message);
        }
    }
    next.verdict_ = summarize(checkpoint, health) + " " + checksum_caveat(checkpoint);
    next.count_damage();
    return next;
}

void Survey::count_damage()
{
    damaged_.assign(outline().size(), 0);
    for (NodeId node = outline().size() - 1; node != root_node; --node) {
        damaged_[node] += damage(node).empty() ? 0 : 1;
        damaged_[outline()[node].parent] += damaged_[node];
    }
}

const Statistics& Survey::statistics(NodeId node) const
{
    static constexpr Statistics none;
    return scan_ ? scan_->nodes[node].whole : none;
}

std::size_t Survey::dequantised(NodeId node) const
{
    return scan_ ? scan_->nodes[node].dequantised : 0;
}

std::span<const ShardStatistics> Survey::shards(NodeId node) const
{
    return scan_ ? std::span(scan_->nodes[node].shards) : std::span<const ShardStatistics>();
}

std::size_t Survey::shard_count(NodeId node) const
{
    return scan_ ? scan_->nodes[node].shard_count : 0;
}

std::size_t Survey::damaged(NodeId node) const
{
    return damaged_.empty() ? outline()[node].damaged : damaged_[node];
}

std::string Survey::damage(NodeId node) const
{
    const auto& position = outline()[node].leaf;
    if (!position) {
        return {};
    }
    // What the metadata says comes first, since it has its facts.
    if (const Message known = damage_of(*outline().leaf(node)); !known.empty()) {
        return worded(known, face_);
    }
    const auto found = damage_.find(*position);
    return found != damage_.end() ? found->second : "";
}

bool Survey::is_alarming(NodeId node) const
{
    return damaged(node) != 0 || has_non_finite(statistics(node));
}

Selection Survey::without_damaged(const Selection& selection) const
{
    std::vector<bool> skipped = selection.skipped();
    for (NodeId node = 0; node < outline().size(); ++node) {
        const OutlineNode& each = outline()[node];
        if (each.leaf && damaged(each.kind == OutlineNode::Kind::Rank ? each.parent : node) != 0) {
            skipped[*each.leaf] = true;
        }
    }
    return Selection(outline(), std::move(skipped));
}

} // namespace shardscope
