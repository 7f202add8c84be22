#include "core/model/tensor_parallel.hpp"

#include "core/model/dotted_path.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

struct Projection {
    std::string_view name;
    bool by_outputs;
    bool cuts_heads = false;
    ProjectionCut::Parts parts = ProjectionCut::Parts::One;
};

constexpr auto projections = std::to_array<Projection>({
    {"q_proj", true, true},
    {"k_proj", true, true},
    {"v_proj", true, true},
    {"qkv_proj", true, true, ProjectionCut::Parts::QueryKeyValue},
    {"o_proj", false, true},
    {"gate_proj", true},
    {"up_proj", true},
    {"gate_up_proj", true, false, ProjectionCut::Parts::Halves},
    {"down_proj", false},
    {"embed_tokens", true},
    {"lm_head", true},
    {"wq", true, true},
    {"wk", true, true},
    {"wv", true, true},
    {"wo", false, true},
    {"w1", true},
    {"w3", true},
    {"w2", false},
});

/// A tensor within a projection, with those of its dimensions that run along the outputs and the inputs.
struct ProjectionMember {
    std::string_view key;
    ProjectionCut::Kind kind;
    std::optional<std::size_t> outputs;
    std::optional<std::size_t> inputs;
};

constexpr auto projection_members = std::to_array<ProjectionMember>({
    {"weight", ProjectionCut::Kind::Weight, 0, 1},
    {"bias", ProjectionCut::Kind::Weight, 0, {}},
    {"lora_A", ProjectionCut::Kind::Adapter, {}, 1},
    {"lora_B", ProjectionCut::Kind::Adapter, 0, {}},
    {"lora_magnitude_vector", ProjectionCut::Kind::Adapter, 0, {}},
    {"lora_embedding_A", ProjectionCut::Kind::Adapter, 1, {}},
    {"lora_embedding_B", ProjectionCut::Kind::Adapter, {}, {}},
    {"weight_scale_inv", ProjectionCut::Kind::Scales, 0, 1},
    {"weight_scale", ProjectionCut::Kind::Scales, 0, 1},
    {"input_scale", ProjectionCut::Kind::Scales, {}, {}},
});

ProjectionCut cut_of(const Projection& projection, std::string_view rest, const Shape& shape)
{
    using enum ProjectionCut::Kind;
    ProjectionCut cut{.parts = projection.parts, .cuts_heads = projection.cuts_heads};
    if (rest.empty() && shape.size() == 3) { // All the experts of a layer.
        cut.dimension = projection.by_outputs ? 1 : 2;
        return cut;
    }
    const std::string keys = dotted_path(rest) + '.';
    const auto* const member = std::ranges::find_if(projection_members, [&](const ProjectionMember& each) {
        return keys.find('.' + std::string(each.key) + '.') != std::string::npos &&
               (each.kind != Weight || keys.find(".lora_") == std::string::npos);
    });
    // bitsandbytes keeps its tables below the weight.
    if (member == projection_members.end() || keys.find("quant_") != std::string::npos) {
        cut.kind = Unknown;
        return cut;
    }
    cut.kind = member->kind;
    cut.dimension = projection.by_outputs ? member->outputs : member->inputs;
    // One scale may stand for a whole dimension.
    if (cut.dimension && (*cut.dimension >= shape.size() || (cut.kind == Scales && shape[*cut.dimension] == 1))) {
        cut.dimension.reset();
    }
    return cut;
}

} // namespace

std::optional<ProjectionCut> projection_cut(std::string_view path, const Shape& shape)
{
    for (std::size_t start = 0; start < path.size();) {
        const std::size_t end = std::min(path.find_first_of("./", start), path.size());
        const std::string_view key = path.substr(start, end - start);
        if (const auto* const found = std::ranges::find(projections, key, &Projection::name);
            found != projections.end()) {
            ProjectionCut cut = cut_of(*found, path.substr(end), shape);
            cut.before = path.substr(0, start);
            cut.projection = key;
            return cut;
        }
        start = end + 1;
    }
    return std::nullopt;
}

} // namespace shardscope
