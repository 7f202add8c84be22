#include "core/plan/spelling/layout_presets.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/recipe_json.hpp"

#include <array>
#include <set>

namespace shardscope {

std::span<const LayoutPreset> layout_presets()
{
    static constexpr auto presets = std::to_array<LayoutPreset>({
#include "layout_presets.inc"
    });
    return presets;
}

std::vector<ShardRule> preset_rules(std::string_view name, const Mesh& mesh)
{
    std::vector<std::string> names;
    for (const LayoutPreset& preset : layout_presets()) {
        names.emplace_back(preset.name);
        if (preset.name != name) {
            continue;
        }
        std::vector<ShardRule> rules = recipe_from_json(preset.json).shard_rules;
        std::vector<std::string*> uses;
        std::set<std::string> axes;
        for (ShardRule& rule : rules) {
            for (auto& dimension : rule.axes) {
                for (std::string& axis : dimension) {
                    uses.push_back(&axis);
                    axes.insert(axis);
                }
            }
        }
        for (std::string* axis : uses) {
            if (axes.size() == 1 && mesh.axes().size() == 1) {
                *axis = mesh.axes().front().name;
            } else if (!mesh.find(*axis)) {
                fail(ErrorKind::Usage, "the preset '{}' needs a mesh with the axis '{}', but the mesh is {}", name,
                     *axis, mesh.to_string());
            }
        }
        return rules;
    }
    fail(ErrorKind::Usage, "there is no preset '{}'; use {}", name, join(names, ", "));
}

} // namespace shardscope
