#include "core/formats/joining/rank_leaves.hpp"

#include "core/formats/joining/llama.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope::ranks {
namespace {

void require_every_rank(const Checkpoint& checkpoint, const Pieces& pieces)
{
    for (int rank = 0; rank < checkpoint.mesh.ranks(); ++rank) {
        if (std::cmp_equal(rank, pieces.size()) || checkpoint.leaves[pieces[rank]].rank != rank) {
            fail(ErrorKind::Usage, "rank {} does not have it", rank);
        }
    }
}

std::string summary_of(const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Value) {
        return describe(leaf.value);
    }
    const std::string type = leaf.type ? describe(*leaf.type) : "";
    return leaf.kind == LeafKind::Tensor ? type : fmt::format("{} {} {}", name_of(leaf.kind), leaf.opaque_type, type);
}

/// Compares values by their JSON, in which a NaN equals itself and -0.0 is not 0.0.
bool same_value(const Value& a, const Value& b)
{
    return std::holds_alternative<double>(a) && a.index() == b.index() ? plain_json(a) == plain_json(b) : a == b;
}

} // namespace

std::vector<Pieces> pieces_by_path(const Checkpoint& checkpoint)
{
    std::vector<Pieces> paths;
    std::unordered_map<std::string_view, std::size_t> position_of;
    for (std::size_t i = 0; i < checkpoint.leaves.size(); ++i) {
        if (checkpoint.leaves[i].rank) {
            const auto [entry, is_new] = position_of.try_emplace(checkpoint.leaves[i].path, paths.size());
            (is_new ? paths.emplace_back() : paths[entry->second]).push_back(i);
        }
    }
    for (Pieces& pieces : paths) {
        std::ranges::sort(pieces, {}, [&](std::size_t i) { return checkpoint.leaves[i].rank; });
    }
    return paths;
}

std::vector<Joining> joinings_of(const Checkpoint& checkpoint, std::span<const Pieces> paths,
                                 std::span<const MergeRule> rules)
{
    std::vector<std::string> patterns;
    std::vector<Joining> settings;
    for (const MergeRule& given : rules) {
        for (const MergeRule& rule :
             given.is_llama_preset ? llama_rules(checkpoint, paths).merge : std::vector{given}) {
            patterns.push_back(rule.pattern);
            settings.push_back(rule.joining);
        }
    }
    PatternList list(std::move(patterns));
    std::vector<Joining> joinings;
    for (const Pieces& pieces : paths) {
        const Leaf& first = checkpoint.leaves[pieces.front()];
        const auto rule = list.last_match(first.path);
        Joining& joining = joinings.emplace_back(rule ? settings[*rule] : Joining{});
        const bool is_scalar = first.type ? first.type->shape.empty() : first.kind != LeafKind::Tensor;
        if (joining.kind == Joining::Kind::Along && is_scalar) {
            joining = {Joining::Kind::Replicated};
        }
    }
    list.require_all_matched(checkpoint);
    return joinings;
}

std::optional<TensorType> joined_type(const Checkpoint& checkpoint, const Pieces& pieces, const Joining& joining)
{
    require_every_rank(checkpoint, pieces);
    const auto is_hidden = [&](std::size_t i) { return checkpoint.leaves[i].has_data() && !checkpoint.leaves[i].type; };
    if (std::ranges::any_of(pieces, is_hidden)) {
        return std::nullopt;
    }
    const Leaf& first = checkpoint.leaves[pieces.front()];
    const bool along = joining.kind == Joining::Kind::Along;
    const std::size_t axis = joining.dimension;
    if (along && (!first.type || first.kind == LeafKind::Opaque || axis >= first.type->shape.size())) {
        fail(ErrorKind::Usage, "it is {}, which has no dimension {} to join along", summary_of(first), axis);
    }
    std::optional<TensorType> whole = first.type;
    for (const std::size_t i : std::span(pieces).subspan(1)) {
        const Leaf& piece = checkpoint.leaves[i];
        std::optional<TensorType> type = piece.type;
        if (along && type && axis < type->shape.size()) {
            whole->shape[axis] += type->shape[axis];
            validate(*whole);
            type->shape[axis] = first.type->shape[axis];
        }
        if (piece.kind != first.kind || type != first.type || piece.opaque_type != first.opaque_type ||
            !same_value(piece.value, first.value)) {
            fail(ErrorKind::Usage, "rank 0 has {}, but rank {} has {}", summary_of(first), *piece.rank,
                 summary_of(piece));
        }
    }
    return whole;
}

} // namespace shardscope::ranks
