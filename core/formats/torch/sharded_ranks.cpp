#include "core/formats/torch/sharded_ranks.hpp"

#include "core/formats/joining/join.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/kit/saved_boxes.hpp"
#include "core/formats/probe.hpp"
#include "core/formats/torch/file_series.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/same_value.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace shardscope::torch {
namespace {

/// What the ranks saved under one path.
struct SavedPath {
    std::string path;
    /// Of the ranks in whose file it is no shard: the rank, and the position in its tree.
    std::vector<std::pair<int, std::size_t>> copies;
    bool copies_are_equal = true;
    std::string content;

    /// The first rank's, without its pieces.
    std::optional<RankShards> sharded;
    PieceList pieces;
    std::vector<SavedTensor> tensors;
    Message damage;
    /// Whether it is a DTensor on a mesh of all the ranks, in their order.
    bool spans_world = true;
    int ranks_with_shards = 0;
};

/// The name that would follow the last of `files`.
Location next_rank_file(std::span<const Location> files)
{
    std::string name = files.back().name();
    const std::size_t end = name.find_last_of("0123456789") + 1;
    const std::size_t begin = end == 0 ? 0 : name.find_last_not_of("0123456789", end - 1) + 1;
    return files.back().parent() / name.replace(begin, end - begin, fmt::format("{:0{}}", files.size(), end - begin));
}

class ShardJoiner {
public:
    ShardJoiner(std::span<const Location> files, const Location& location)
        : files_(files), builder_(std::string(ranks_format), location)
    {
        builder_.checkpoint().has_checksums = true;
        FileSeries series;
        for (const Location& file : files) {
            read_rank(file, *series.open(file));
        }
        builder_.checkpoint().fingerprint = fingerprint_.text();
    }

    SourcePtr build() &&
    {
        Checkpoint& whole = builder_.checkpoint();
        choose_mesh();
        std::size_t apart = 0;
        for (SavedPath& saved : paths_) {
            if (saved.sharded) {
                add_sharded(saved);
            } else {
                apart += add_copies(saved) ? 0 : 1;
            }
        }
        if (apart > 0) {
            add_notice(whole, ranks::advice_on_joining(apart));
        }
        if (has_one_mesh_ && !dtensor_form_.empty() && whole.root) {
            whole.root->hints[hint::dtensor_form] = dtensor_form_;
        }
        // Each rank loads its own replicas, although only the first of them is read here.
        builder_.set_data_check([spares = std::move(spares_)](const std::function<void()>& poll) {
            std::vector<Message> faults;
            for (const ByteSourcePtr& spare : spares) {
                poll();
                try {
                    spare->check_whole();
                } catch (const Error& error) {
                    faults.push_back(damage_from(error));
                }
            }
            return faults;
        });
        return std::move(builder_).build();
    }

private:
    void read_rank(const Location& path, SavedFile& file)
    {
        const int rank = static_cast<int>(trees_.size());
        SourceBuilder own("torch", path);
        RankDetails details = graft_rank(own, file);
        const Checkpoint& tree = trees_.emplace_back(std::move(own).build())->checkpoint();
        Checkpoint& whole = builder_.checkpoint();
        fingerprint_.add(file.fingerprinted()).add_file(path);
        whole.has_checksums = whole.has_checksums && file.has_checksums();
        whole.nodes.insert(tree.nodes.begin(), tree.nodes.end());
        if (rank == 0) {
            whole.root = tree.root;
            dtensor_form_ = std::move(details.dtensor_form);
        }
        for (std::size_t i = 0; i < tree.leaves.size(); ++i) {
            const Leaf& leaf = tree.leaves[i];
            const auto [position, is_new] = positions_.try_emplace(leaf.path, paths_.size());
            SavedPath& saved = is_new ? paths_.emplace_back(SavedPath{leaf.path}) : paths_[position->second];
            if (const auto shards = details.sharded.find(leaf.path); shards != details.sharded.end()) {
                note_shards(saved, std::move(shards->second), rank);
            } else {
                note_copy(saved, leaf, details.contents[leaf.path]);
                saved.copies.emplace_back(rank, i);
            }
        }
    }

    void note_copy(SavedPath& saved, const Leaf& leaf, const std::string& content) const
    {
        if (saved.copies.empty()) {
            saved.content = content;
            return;
        }
        const Leaf& first = trees_[saved.copies.front().first]->checkpoint().leaves[saved.copies.front().second];
        saved.copies_are_equal = saved.copies_are_equal && leaf.kind == first.kind && leaf.type == first.type &&
                                 leaf.damage.empty() && first.damage.empty() && same_value(leaf.value, first.value) &&
                                 content == saved.content && (!leaf.has_data() || !content.empty());
    }

    void note_shards(SavedPath& saved, RankShards shards, int rank)
    {
        if (shards.least_ranks > std::ssize(files_)) {
            fail(Cause::Missing, "{} is missing, as {} was saved by {}; copy it too", next_rank_file(files_),
                 files_[rank].name(), count_of(shards.least_ranks, "rank"));
        }
        auto pieces = std::exchange(shards.pieces, {});
        if (!saved.sharded) {
            saved.pieces = PieceList(shards.type.shape.size());
            saved.sharded = shards;
        }
        const RankShards& first = *saved.sharded;
        const auto note_damage = [&](const Message& why) { saved.damage = saved.damage.empty() ? why : saved.damage; };
        note_damage(shards.damage);
        if (shards.type != first.type) {
            note_damage(say(Cause::Malformed, "{} has it as {}, but an earlier rank as {}; copy one whole save",
                            files_[rank], describe(shards.type), describe(first.type)));
            return;
        }
        ++saved.ranks_with_shards;
        saved.spans_world =
            saved.spans_world && shards.position == rank && shards.mesh == first.mesh && shards.rule == first.rule;
        for (auto& [box, tensor] : pieces) {
            note_damage(tensor.damage);
            saved.pieces.add(rank, box.offset, box.shape);
            saved.tensors.push_back(std::move(tensor.saved));
        }
    }

    [[nodiscard]] bool is_on_world_mesh(const SavedPath& saved) const
    {
        return saved.spans_world && saved.sharded->least_ranks == std::ssize(files_) &&
               saved.ranks_with_shards == std::ssize(files_);
    }

    void choose_mesh()
    {
        Mesh& mesh = builder_.checkpoint().mesh = Mesh::unnamed(static_cast<int>(files_.size()));
        const auto first = std::ranges::find_if(
            paths_, [&](const SavedPath& saved) { return saved.sharded && is_on_world_mesh(saved); });
        if (first != paths_.end()) {
            mesh = Mesh(first->sharded->mesh);
        }
    }

    void add_sharded(SavedPath& saved)
    {
        const RankShards& shards = *saved.sharded;
        Leaf leaf =
            damaged({.path = saved.path, .type = shards.type, .hints = {{sharded_class_hint, shards.class_name}}},
                    saved.damage);
        if (!saved.copies.empty()) {
            mark_damaged(leaf, say(Cause::Malformed, "{} has it unsharded, unlike the other ranks; copy one whole save",
                                   files_[saved.copies.front().first]));
        }
        std::set<Box> seen;
        for (std::size_t i = 0; i < saved.tensors.size(); ++i) {
            if (!saved.pieces.is_empty(i) && !seen.insert(saved.pieces.box(i)).second && saved.tensors[i].chunk.bytes) {
                spares_.push_back(saved.tensors[i].chunk.bytes);
            }
        }
        const bool sequential = std::ranges::any_of(saved.tensors, &SavedTensor::sequential);
        joiner_.add(
            std::move(leaf), std::move(saved.pieces), Holders::Listed,
            [tensors = std::move(saved.tensors)](std::size_t i, const TensorType&) { return tensors[i].chunk; },
            sequential);
        Checkpoint& whole = builder_.checkpoint();
        const bool has_rule = is_on_world_mesh(saved) && shards.mesh == whole.mesh.axes();
        if (has_rule && !layout_fault(shards.rule, whole.mesh, shards.type.shape)) {
            whole.leaves.back().layout = layouts_.intern(shards.rule);
        }
        has_one_mesh_ = has_one_mesh_ && (shards.mesh.empty() || (has_rule && shards.is_in_mesh_order));
    }

    /// Whether the copies became one leaf.
    bool add_copies(const SavedPath& saved)
    {
        const bool is_replicated = saved.copies_are_equal && saved.copies.size() == files_.size();
        for (const auto& [rank, position] : saved.copies) {
            const SourcePtr& tree = trees_[rank];
            Leaf leaf = tree->checkpoint().leaves[position];
            if (is_replicated && rank > 0) {
                if (leaf.size_bytes() > 0) {
                    spares_.push_back(tree->stored(position).open(0).bytes);
                }
                continue;
            }
            leaf.rank = is_replicated ? std::nullopt : std::optional(rank);
            builder_.add(std::move(leaf), [tree, i = position] { return tree->stored(i); });
        }
        return is_replicated;
    }

    std::span<const Location> files_;
    SourceBuilder builder_;
    PieceJoiner joiner_{builder_};
    LayoutPool layouts_;
    Fingerprint fingerprint_;
    std::vector<SourcePtr> trees_;
    std::vector<SavedPath> paths_;
    std::unordered_map<std::string, std::size_t> positions_;
    std::vector<ByteSourcePtr> spares_;
    std::string dtensor_form_;
    bool has_one_mesh_ = true;
};

} // namespace

bool holds_shards(const Location& file)
{
    try {
        if (!is_file(file) || !ZipArchive::has_signature(Probe::of(file).head)) {
            return false;
        }
        const ZipArchive zip(open_input(file));
        const auto prefix = SavedFile::prefix_in(zip);
        const std::string pickle =
            prefix ? read_all(*zip.open(*zip.find(*prefix + "data.pkl")), pickle::max_pickle_bytes) : "";
        return pickle.find("torch.distributed.") != std::string::npos &&
               (pickle.find("DTensorSpec") != std::string::npos ||
                pickle.find("ShardedTensorMetadata") != std::string::npos);
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        return false;
    }
}

SourcePtr open_sharded_ranks(std::span<const Location> files, const Location& location)
{
    return ShardJoiner(files, location).build();
}

} // namespace shardscope::torch
