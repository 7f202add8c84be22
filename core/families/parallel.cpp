#include "core/families/parallel.hpp"

#include "core/families/rules.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::families {

Message sizes_dividing(std::int64_t count)
{
    constexpr std::int64_t largest_named = 1024;
    std::vector<std::int64_t> sizes;
    for (std::int64_t size = 1; size <= std::min(count, largest_named); ++size) {
        if (count % size == 0) {
            sizes.push_back(size);
        }
    }
    return say("the sizes that work are {}", join(sizes, ", "));
}

void cut_for_layout(Recipe& recipe, const Model& model, const ModelLayout& target, const Checkpoint& source)
{
    const FormatTraits& format = output_traits(recipe.format);
    if (!recipe.mesh && format.ranks == FormatTraits::Ranks::AsSaved && source.mesh.ranks() > 1) {
        recipe.mesh = Mesh::parse("1"); // The saved mesh means nothing to the new tensors.
    }
    if (!recipe.mesh || recipe.mesh->ranks() == 1 || !recipe.presets.empty() || target.is_hugging_face()) {
        return;
    }
    // A file for each rank holds what that rank computes with, so it is cut for tensor parallelism alone, and evenly.
    const Mesh& mesh = *recipe.mesh;
    const bool has_rank_files = format.ranks == FormatTraits::Ranks::IfAsked;
    if (has_rank_files && (mesh.axes().size() > 1 || (!mesh.find("tp") && !mesh.find("ranks")))) {
        fail(ErrorKind::Usage, "the layout of {} has only tensor parallelism; give that axis alone, as in {}",
             target.title, remedy("mesh", "tp=2"));
    }
    const std::string tp = has_rank_files ? mesh.axes().front().name : "tp";
    const std::int64_t groups = count_in(model.numbers, groups_key).value();
    if (const auto axis = mesh.find(tp); axis && groups % mesh.axes()[*axis].size != 0) {
        fail(ErrorKind::Conflict, "{} ranks along '{}' would cut the model's {}; {}", mesh.axes()[*axis].size, tp,
             count_of(groups, "key/value head"), sizes_dividing(groups));
    }
    if (has_rank_files && !recipe.cut) {
        recipe.cut = CutRule::Exact;
    }
    std::vector<ShardRule> rules;
    for (const Row* row : rows_to_write(model, target)) {
        const std::vector<const char*> leading = model.leading_axes(*row);
        const std::size_t cut = leading.size() + row->tp.value_or(0);
        ShardRule& rule = rules.emplace_back(ShardRule{row->name.with("*", "*") + '$'});
        rule.axes.resize(cut + 1);
        if (row->tp && mesh.find(tp)) {
            rule.axes[cut].push_back(tp);
        }
        for (std::size_t d = 0; d < leading.size(); ++d) {
            if (const char* axis = std::string_view(leading[d]) == layers_key ? "pp" : "ep"; mesh.find(axis)) {
                rule.axes[d].emplace_back(axis);
            }
        }
        for (const MeshAxis& axis : mesh.axes()) {
            if (axis.name != tp && axis.name != "pp" && axis.name != "ep") {
                rule.axes[leading.size()].push_back(axis.name);
            }
        }
        if (row->join == Row::Join::Fused && row->tp == 0U && mesh.find(tp)) {
            FusedRule& fused = recipe.fused_rules.emplace_back(FusedRule{rule.pattern, cut});
            for (const std::string& id : row->roles) {
                fused.parts.push_back(model.shape_of(model.role(id)).value().front());
            }
        }
    }
    recipe.shard_rules.insert(recipe.shard_rules.begin(), rules.begin(), rules.end());
}

} // namespace shardscope::families
