#include "core/formats/megatron/global_names.hpp"

#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>

#include <cstdint>
#include <set>

namespace shardscope::megatron {
namespace {

struct ModelPath {
    std::int64_t chunk = 0;
    /// From the slash after `model`.
    std::string rest;
};

std::optional<ModelPath> model_path(const std::string& path)
{
    static const RE2 pattern(R"(model(\d{0,6})((?:/.*)?))", RE2::Latin1);
    std::string chunk;
    ModelPath found;
    if (!RE2::FullMatch(path, pattern, &chunk, &found.rest)) {
        return std::nullopt;
    }
    found.chunk = chunk.empty() ? 0 : std::stoll(chunk);
    return found;
}

/// A path around one of its numbers.
struct NumberedPath {
    std::string before;
    std::int64_t number = 0;
    std::string after;

    static std::optional<NumberedPath> of(const std::string& path, const RE2& pattern)
    {
        NumberedPath found;
        return RE2::FullMatch(path, pattern, &found.before, &found.number, &found.after) ? std::optional(found)
                                                                                         : std::nullopt;
    }

    [[nodiscard]] std::string moved_by(std::int64_t offset) const
    {
        return before + std::to_string(number + offset) + after;
    }
};

std::optional<NumberedPath> layer_in(const std::string& path)
{
    static const RE2 pattern(R"((.*?[/.](?:de|en)coder[/.]layers\.)(\d{1,9})((?:[/.].*)?))", RE2::Latin1);
    return NumberedPath::of(path, pattern);
}

std::optional<NumberedPath> expert_in(const std::string& path)
{
    static const RE2 pattern(
        R"((.*\.(?:local_experts\.|experts\.linear_fc[12]\.(?:weight|bias)))(\d{1,9})((?:[/.].*)?))", RE2::Latin1);
    return NumberedPath::of(path, pattern);
}

} // namespace

GlobalNames::GlobalNames(const RankFolders& ranks) : grid_(ranks.grid)
{
    const Checkpoint& first = ranks.files.front()->checkpoint();
    const std::int64_t experts = integer_at(first, "args/num_experts").value_or(0);
    if (grid_.expert_ranks > 1 && (experts < 1 || experts > INT32_MAX || experts % grid_.expert_ranks != 0)) {
        fail(ErrorKind::Unsupported,
             "{}: its {} experts cannot be shared by {} ranks; name one rank's file to open it alone", ranks.folder,
             experts, grid_.expert_ranks);
    }
    experts_on_each_rank_ = experts / grid_.expert_ranks;

    std::map<std::string, std::map<std::int64_t, std::set<std::int64_t>>> layers;
    for (int rank = 0; rank < grid_.ranks(); ++rank) {
        for (const Leaf& leaf : ranks.files[rank]->checkpoint().leaves) {
            const auto own = model_path(leaf.path);
            if (const auto layer = own ? layer_in(own->rest) : std::nullopt) {
                layers[layer->before][depth_of(leaf.path, rank)].insert(layer->number);
            }
        }
    }
    for (const auto& [stack, by_depth] : layers) {
        std::int64_t total = 0;
        for (const auto& [depth, numbers] : by_depth) {
            first_layers_[stack][depth] = total;
            total += *numbers.rbegin() + 1;
        }
        const bool is_whole_model = layers.size() == 1 && grid_.stages > 1;
        if (const auto expected = integer_at(first, "args/num_layers");
            is_whole_model && expected && expected != total) {
            fail(ErrorKind::Unsupported,
                 "{}: its stages hold {} layers, but its args say {}, so they cannot be numbered; name one rank's file "
                 "to open it alone",
                 ranks.folder, total, *expected);
        }
    }
}

std::int64_t GlobalNames::depth_of(const std::string& path, int rank) const
{
    const auto own = model_path(path);
    return own ? own->chunk * grid_.stages + grid_.stage_of(rank) : 0;
}

std::string GlobalNames::path_of(const std::string& path, int rank) const
{
    const auto own = model_path(path);
    if (!own) {
        return path;
    }
    std::string rest = own->rest;
    if (const auto layer = layer_in(rest); layer && first_layers_.contains(layer->before)) {
        const auto& by_depth = first_layers_.at(layer->before);
        const auto first = by_depth.find(depth_of(path, rank));
        rest = layer->moved_by(first != by_depth.end() ? first->second : 0);
    }
    if (const auto expert = expert_in(rest)) {
        rest = expert->moved_by(experts_on_each_rank_ * grid_.expert_rank_of(rank));
    }
    return "model" + rest;
}

} // namespace shardscope::megatron
