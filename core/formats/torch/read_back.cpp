#include "core/formats/torch/rank_parts.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/formats/torch/writer.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

namespace shardscope::torch {
namespace {

class RankFiles {
public:
    RankFiles(const Location& path, const Mesh& mesh) : positions_(mesh.ranks())
    {
        sources_.reserve(mesh.ranks());
        for (int rank = 0; rank < mesh.ranks(); ++rank) {
            const Location file = rank_file_path(path, rank, mesh);
            const SourcePtr& source = sources_.emplace_back(try_open(Probe::of(file)));
            if (!source) {
                fail(ErrorKind::Corrupt, "{} cannot be read back; nothing was published", file);
            }
            for (const Leaf& leaf : source->checkpoint().leaves) {
                positions_[rank].emplace(leaf.path, positions_[rank].size());
            }
        }
    }

    /// Null if the file lacks it.
    [[nodiscard]] const Leaf* find(int rank, std::string_view path) const
    {
        const auto found = positions_[rank].find(path);
        return found != positions_[rank].end() ? &sources_[rank]->checkpoint().leaves[found->second] : nullptr;
    }

    [[nodiscard]] StoredTensor stored(int rank, std::string_view path) const
    {
        return sources_[rank]->stored(positions_[rank].at(path));
    }

private:
    std::vector<SourcePtr> sources_;
    std::vector<std::unordered_map<std::string_view, std::size_t>> positions_;
};

/// The first copy of each box. The others are compared with their CRCs, which were taken from the same bytes.
StoredTensor joined(const RankFiles& files, const Leaf& leaf, const RankParts& parts)
{
    if (leaf.kind == LeafKind::Opaque) {
        return files.stored(parts.shapes.begin()->first, leaf.path);
    }
    StoredTensor whole;
    std::vector<Chunk> chunks;
    std::set<Box> seen;
    for (std::size_t i = 0; i < parts.places.size(); ++i) {
        const auto& [rank, offset] = parts.places[i];
        Chunk chunk = files.stored(rank, leaf.path).open(0);
        if (!seen.insert(parts.index.boxes()[i]).second) {
            chunk.bytes->check_whole();
            continue;
        }
        if (chunk.strides.empty()) {
            chunk.strides = dense_strides(parts.shapes.at(rank));
        }
        chunk.offset_bytes += item_bytes(leaf.type->dtype) *
                              std::inner_product(offset.begin(), offset.end(), chunk.strides.begin(), std::int64_t{0});
        whole.boxes.push_back(parts.index.boxes()[i]);
        chunks.push_back(std::move(chunk));
    }
    whole.open = [chunks = std::move(chunks)](std::size_t i) { return chunks[i]; };
    return whole;
}

bool is_in_its_files(const RankFiles& files, const Leaf& wanted, const RankParts& parts)
{
    return std::ranges::all_of(parts.shapes, [&](const auto& part) {
        const Leaf* found = files.find(part.first, wanted.path);
        return found != nullptr && found->kind == wanted.kind && found->damage.empty() &&
               found->type == TensorType{wanted.type->dtype, part.second};
    });
}

} // namespace

SourcePtr read_back(const Checkpoint& target, const Location& path)
{
    const auto files = std::make_shared<const RankFiles>(path, target.mesh);
    const auto parts = rank_parts(target);
    SourceBuilder builder("torch", path);
    builder.checkpoint().mesh = target.mesh;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        const Leaf& wanted = target.leaves[i];
        if (parts[i]) {
            if (is_in_its_files(*files, wanted, *parts[i])) {
                builder.add(wanted, [files, wanted, own = parts[i]] { return joined(*files, wanted, *own); });
            }
        } else if (const Leaf* found = files->find(wanted.rank.value_or(0), wanted.path);
                   found != nullptr && found->kind == LeafKind::Value) {
            builder.add({.path = wanted.path, .kind = LeafKind::Value, .rank = wanted.rank, .value = found->value});
        }
    }
    return std::move(builder).build();
}

} // namespace shardscope::torch
