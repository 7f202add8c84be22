#include "core/inspect/as_models.hpp"

#include "core/families/config.hpp"
#include "core/families/package.hpp"
#include "core/run/planned_source.hpp"

#include <array>

namespace shardscope {
namespace {

/// Those that change what a model computes from the same tensors.
constexpr auto compared_settings =
    std::to_array<const char*>({families::heads_key, families::groups_key, families::rope_key, "rms_norm_eps",
                                "hidden_act", "num_experts_per_tok", "norm_topk_prob", "sliding_window"});

PreparedPlan conversion_of(const SourcePtr& source, const Source& other, const std::string& config)
{
    Recipe recipe{.to_layout = std::string(families::hugging_face)};
    if (families::find_config(source->checkpoint(), "").json.is_null()) {
        recipe.config = config.empty() ? families::find_config(other.checkpoint(), "").file.text() : config;
    }
    return prepare_plan(source, recipe);
}

Json numbers_in(const PreparedPlan& conversion)
{
    const Json config = families::Package::parse(conversion.plan().recipe.package).config;
    return config.is_object() ? families::numbers_of(config, families::family_of(config)) : Json::object();
}

} // namespace

std::pair<SourcePtr, SourcePtr> as_models(const SourcePtr& a, const SourcePtr& b, const std::string& config,
                                          const WorkOptions& work)
{
    const std::array conversions{conversion_of(a, *b, config), conversion_of(b, *a, config)};
    const std::array<Json, 2> numbers{numbers_in(conversions[0]), numbers_in(conversions[1])};
    std::array<std::vector<Leaf>, 2> settings;
    for (const std::string key : compared_settings) {
        const bool differs = !numbers[0].empty() && !numbers[1].empty() &&
                             numbers[0].value(key, Json()) != numbers[1].value(key, Json());
        for (std::size_t side = 0; differs && side < settings.size(); ++side) {
            settings[side].push_back(
                {.path = "config/" + key, .kind = LeafKind::Value, .value = numbers[side].value(key, Json()).dump()});
        }
    }
    return {planned_source(conversions[0], work, settings[0]), planned_source(conversions[1], work, settings[1])};
}

} // namespace shardscope
