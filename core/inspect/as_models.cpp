#include "core/inspect/as_models.hpp"

#include "core/families/config.hpp"
#include "core/run/planned_source.hpp"

namespace shardscope {

std::pair<SourcePtr, SourcePtr> as_models(const SourcePtr& a, const SourcePtr& b, const std::string& config,
                                          const WorkOptions& work)
{
    const auto model_in = [&](const SourcePtr& source, const Source& other) {
        Recipe recipe{.to_layout = std::string(families::hugging_face)};
        if (families::find_config(source->checkpoint(), "").json.is_null()) {
            recipe.config = config.empty() ? families::find_config(other.checkpoint(), "").file.text() : config;
        }
        return planned_source(prepare_plan(source, recipe), work);
    };
    return {model_in(a, *b), model_in(b, *a)};
}

} // namespace shardscope
