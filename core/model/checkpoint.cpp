#include "core/model/checkpoint.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

namespace shardscope {
namespace {

void require_unique_paths(const Checkpoint& checkpoint)
{
    std::vector<std::pair<std::string_view, int>> names;
    names.reserve(checkpoint.leaves.size());
    for (const Leaf& leaf : checkpoint.leaves) {
        names.emplace_back(leaf.path, leaf.rank.value_or(-1));
    }
    std::ranges::sort(names);
    const auto repeat = std::ranges::adjacent_find(names, [](const auto& a, const auto& b) {
        return a.first == b.first && (a.second == b.second || a.second == -1);
    });
    if (repeat != names.end()) {
        fail(ErrorKind::Corrupt, "the path {} occurs twice", leaf_name(std::string(repeat->first)));
    }
}

void validate_leaf(const Leaf& leaf, const Mesh& mesh, LayoutMemo<std::optional<std::string>>& faults)
{
    if (!is_utf8(leaf.path)) {
        fail(ErrorKind::Corrupt, "its path is not UTF-8");
    }
    if (leaf.rank && (*leaf.rank < 0 || *leaf.rank >= mesh.ranks())) {
        fail(ErrorKind::Corrupt, "there is no such rank among {}", count_of(mesh.ranks(), "rank"));
    }
    if (!leaf.type) {
        if (leaf.has_data() && leaf.damage.empty()) {
            fail(ErrorKind::Corrupt, "it has no dtype or shape");
        }
        return;
    }
    validate(*leaf.type);
    if (leaf.damage.empty()) {
        const Shape& shape = leaf.type->shape;
        if (const auto& fault =
                faults.get(leaf.layout, shape, [&] { return layout_fault(*leaf.layout, mesh, shape); })) {
            throw Error(ErrorKind::Corrupt, *fault);
        }
    }
}

} // namespace

std::string_view name_of(LeafKind kind)
{
    constexpr std::array names{"tensor", "value", "opaque", "placeholder"};
    return names[static_cast<std::size_t>(kind)];
}

std::size_t Checkpoint::find(std::string_view path, std::optional<int> rank) const
{
    std::vector<std::size_t> same_path;
    for (std::size_t i = 0; i < leaves.size(); ++i) {
        if (leaves[i].path == path) {
            if (!leaves[i].rank || leaves[i].rank == rank) {
                return i;
            }
            same_path.push_back(i);
        }
    }
    if (same_path.empty()) {
        const auto below = std::ranges::find_if(leaves, [&](const Leaf& leaf) {
            return leaf.path.starts_with(path) && fold_length(leaf.path, path.size()) > 0;
        });
        fail(ErrorKind::NotFound, "{}: there is no leaf {}{}", file_name(location), leaf_name(std::string(path)),
             below != leaves.end() ? fmt::format("; it is a parent of others, such as '{}'", below->path)
                                   : suggest_paths(*this, path));
    }
    if (rank) {
        fail(ErrorKind::NotFound, "{}: {} is per-rank state that rank {} does not have", file_name(location),
             leaf_name(std::string(path)), *rank);
    }
    if (same_path.size() > 1) {
        fail(ErrorKind::Usage, "{}: {} is per-rank state that {} ranks have; say which with {}", file_name(location),
             leaf_name(std::string(path)), same_path.size(), remedy("rank"));
    }
    return same_path.front();
}

std::string suggest_paths(const Checkpoint& checkpoint, std::string_view wanted)
{
    std::unordered_set<std::string_view> seen;
    std::vector<std::string_view> starts;
    for (const Leaf& leaf : checkpoint.leaves) {
        const std::string_view path = leaf.path;
        for (std::size_t end = 1; end <= path.size(); ++end) {
            if ((end == path.size() || fold_length(path, end) > 0) && seen.insert(path.substr(0, end)).second) {
                starts.push_back(path.substr(0, end));
            }
        }
    }
    return did_you_mean(wanted, starts);
}

std::string quoted_name(const Leaf& leaf)
{
    return leaf.rank ? fmt::format("'{}' of rank {}", leaf.path, *leaf.rank) : fmt::format("'{}'", leaf.path);
}

std::vector<Shard> shards_of(const Leaf& leaf, const Mesh& mesh)
{
    if (!leaf.type) {
        return {};
    }
    if (leaf.rank && !leaf.layout->is_listed()) {
        return {{*leaf.rank, Box::whole(leaf.type->shape)}};
    }
    return shards_of(*leaf.layout, mesh, leaf.type->shape);
}

std::string describe_layout(const Leaf& leaf)
{
    return leaf.rank ? fmt::format("rank {} only", *leaf.rank)
                     : describe(*leaf.layout, leaf.type ? leaf.type->shape : Shape{});
}

void validate(const Checkpoint& checkpoint)
{
    require_unique_paths(checkpoint);
    LayoutMemo<std::optional<std::string>> faults;
    for (const Leaf& leaf : checkpoint.leaves) {
        try {
            validate_leaf(leaf, checkpoint.mesh, faults);
        } catch (const Error& error) {
            fail(error.kind(), "{}: {}", named(leaf), error);
        }
    }
}

} // namespace shardscope
