#include "core/formats/joining/llama.hpp"

#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/pattern.hpp"
#include "core/model/tensor_parallel.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace shardscope::ranks {
namespace {

constexpr Joining rows{Joining::Kind::Along, 0};
constexpr Joining columns{Joining::Kind::Along, 1};
constexpr Joining replicated{Joining::Kind::Replicated};

constexpr auto fixed_joinings = std::to_array<std::pair<std::string_view, Joining>>({
    {"attention.wq.weight", rows},
    {"attention.wk.weight", rows},
    {"attention.wv.weight", rows},
    {"attention.wo.weight", columns},
    {"feed_forward.w1.weight", rows},
    {"feed_forward.w2.weight", columns},
    {"feed_forward.w3.weight", rows},
    {"output.weight", rows},
    {"attention_norm.weight", replicated},
    {"ffn_norm.weight", replicated},
    {"norm.weight", replicated},
    {"rope.freqs", replicated},
});

bool is_named(std::string_view path, std::string_view name)
{
    return path == name || (path.ends_with(name) &&
                            std::string_view("./").find(path[path.size() - name.size() - 1]) != std::string_view::npos);
}

std::int64_t model_width(const Checkpoint& checkpoint)
{
    for (const Leaf& leaf : checkpoint.leaves) {
        if ((is_named(leaf.path, "norm.weight") || is_named(leaf.path, "attention_norm.weight")) && leaf.type &&
            leaf.type->shape.size() == 1) {
            return leaf.type->shape.front();
        }
    }
    constexpr std::uint64_t max_params_bytes = std::uint64_t{1} << 20U;
    const Location location = checkpoint.location;
    const auto params = (is_folder(location) ? location : folder_of(location)) / "params.json";
    if (!is_file(params)) {
        fail(ErrorKind::Usage, "{} has neither a norm nor a params.json to give the model's width; use {}",
             file_name(checkpoint.location), option_name("merge", "P=DIM"));
    }
    std::int64_t width = 0;
    interpret_json(
        params, [&] { width = json_integer(parse_json(read_all(*open_input(params), max_params_bytes)).at("dim")); });
    return width;
}

/// Llama 1 and 2 cut the embedding by columns, and Llama 3 by rows. `wo` is cut by columns in all of them and is
/// square, which shows a lost last file.
Joining by_width(const Checkpoint& checkpoint, const Pieces& pieces, std::int64_t width, bool may_be_rows)
{
    std::vector<std::int64_t> widths;
    std::int64_t left = width;
    for (const std::size_t i : pieces) {
        const auto& type = checkpoint.leaves[i].type;
        if (!type) {
            return columns; // It is damaged, so no choice can give a wrong value.
        }
        widths.push_back(type->shape.size() == 2 ? type->shape[1] : 0);
        left = left < 0 ? left : left - widths.back();
    }
    if (may_be_rows && std::ranges::all_of(widths, [&](std::int64_t each) { return each == width; })) {
        return rows;
    }
    if (left != 0) {
        fail(ErrorKind::Usage,
             "{}: the pieces of '{}' have {} columns, but the model's width is {}; the file of a last rank is missing, "
             "or this is not the Llama layout",
             checkpoint.location, checkpoint.leaves[pieces.front()].path, shardscope::join(widths, " + "), width);
    }
    return columns;
}

/// Each rank's piece of the weight of `projection`, beside the one that `cut` is about. Null if there is none.
const Pieces* weight_beside(const Checkpoint& checkpoint, std::span<const Pieces> paths, const ProjectionCut& cut,
                            std::string_view projection)
{
    const std::string wanted =
        fmt::format("{}{}{}weight", cut.before, projection, cut.before.ends_with('/') ? '/' : '.');
    const auto found = std::ranges::find(paths, wanted, [&](const Pieces& pieces) -> const std::string& {
        return checkpoint.leaves[pieces.front()].path;
    });
    return found != paths.end() ? &*found : nullptr;
}

std::int64_t joined_size(const Checkpoint& checkpoint, const Pieces& pieces, std::size_t dimension)
{
    std::int64_t size = 0;
    for (const std::size_t i : pieces) {
        const auto& type = checkpoint.leaves[i].type;
        size += type && dimension < type->shape.size() ? type->shape[dimension] : 0;
    }
    return size;
}

/// Undoes the preset llama-tp under Hugging Face's names. What a piece's shape leaves in doubt stays per-rank state.
LlamaRules hugging_face_rules(const Checkpoint& checkpoint, std::span<const Pieces> paths)
{
    LlamaRules rules;
    // Those of the model's width, which no rank has a part of.
    std::set<std::int64_t> widths;
    for (const Pieces& pieces : paths) {
        const Leaf& leaf = checkpoint.leaves[pieces.front()];
        const Shape shape = leaf.type ? leaf.type->shape : Shape{};
        const auto cut = projection_cut(leaf.path, shape);
        const std::string pattern = Pattern::literal(leaf.path, true);
        if (!cut) {
            if (is_named(leaf.path, "weight") || is_named(leaf.path, "bias")) {
                rules.merge.push_back({pattern, replicated});
            }
            continue;
        }
        const bool is_weight = cut->kind == ProjectionCut::Kind::Weight;
        const Pieces* const output = cut->parts == ProjectionCut::Parts::QueryKeyValue && is_weight
                                         ? weight_beside(checkpoint, paths, *cut, "o_proj")
                                         : nullptr;
        if (cut->kind == ProjectionCut::Kind::Unknown ||
            (cut->kind == ProjectionCut::Kind::Scales && !cut->dimension) ||
            (cut->dimension && cut->parts == ProjectionCut::Parts::QueryKeyValue && output == nullptr)) {
            continue;
        }
        rules.merge.push_back({pattern, cut->dimension ? Joining{Joining::Kind::Along, *cut->dimension} : replicated});
        if (cut->dimension && cut->parts != ProjectionCut::Parts::One) {
            const std::int64_t size = joined_size(checkpoint, pieces, *cut->dimension);
            const std::int64_t query = output != nullptr ? joined_size(checkpoint, *output, 1) : 0;
            rules.fused.push_back(
                {pattern, *cut->dimension,
                 output != nullptr ? Shape{query, (size - query) / 2, (size - query) / 2} : Shape{size / 2, size / 2}});
        }
        if (is_weight && cut->cuts_heads && shape.size() == 2 && cut->dimension) {
            widths.insert(shape[1 - *cut->dimension]);
        }
    }
    if (widths.size() > 1) {
        fail(ErrorKind::Usage,
             "{} was not cut for tensor parallelism: its projections give the model's width as {} and {}",
             checkpoint.location, *widths.begin(), *widths.rbegin());
    }
    return rules;
}

} // namespace

LlamaRules llama_rules(const Checkpoint& checkpoint, std::span<const Pieces> paths)
{
    if (std::ranges::any_of(paths, [&](const Pieces& pieces) {
            const std::string& path = checkpoint.leaves[pieces.front()].path;
            return path.find("self_attn.") != std::string::npos && path.find("_proj.") != std::string::npos;
        })) {
        return hugging_face_rules(checkpoint, paths);
    }
    std::vector<MergeRule> rules;
    std::optional<std::int64_t> width;
    for (const Pieces& pieces : paths) {
        const std::string& path = checkpoint.leaves[pieces.front()].path;
        const auto* const fixed =
            std::ranges::find_if(fixed_joinings, [&](const auto& entry) { return is_named(path, entry.first); });
        const bool is_embedding = is_named(path, "tok_embeddings.weight");
        if (is_embedding || is_named(path, "attention.wo.weight")) {
            width = width ? *width : model_width(checkpoint);
            rules.push_back({Pattern::literal(path, true), by_width(checkpoint, pieces, *width, is_embedding)});
        } else if (fixed != fixed_joinings.end()) {
            rules.push_back({Pattern::literal(path, true), fixed->second});
        }
    }
    // Many models have an `output` or a `norm`, and cut them in other ways.
    if (!width) {
        fail(ErrorKind::Usage, "{} is not in the Llama layout: it has no tok_embeddings.weight or attention.wo.weight",
             checkpoint.location);
    }
    return {rules};
}

} // namespace shardscope::ranks
