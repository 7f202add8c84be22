#include "core/formats/deepspeed/tag.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::deepspeed {
namespace {

/// "block.moe.deepspeed_moe.experts.deepspeed_experts.", 3 and ".weight".
struct ExpertName {
    std::string_view layer;
    std::int64_t number = 0;
    std::string_view rest;
};

std::optional<ExpertName> expert_name(std::string_view name)
{
    constexpr std::string_view word = ".deepspeed_moe.experts.deepspeed_experts.";
    const std::size_t at = name.rfind(word);
    if (at == std::string_view::npos) {
        return std::nullopt;
    }
    const std::size_t begin = at + word.size();
    const std::size_t end = std::min(name.size(), name.find('.', begin));
    const auto number = parse_integer(name.substr(begin, end - begin));
    return number ? std::optional(ExpertName{name.substr(0, begin), *number, name.substr(end)}) : std::nullopt;
}

OpenFile open_expert_file(Tag& tag, const Location& path)
{
    if (!is_file(path)) {
        fail(Cause::Missing, "{} is missing; copy it from the machine that held those experts", path);
    }
    return OpenFile(tag.files.open(path));
}

/// Each rank numbers its own experts from 0. `experts` has their number in each layer.
void number_globally(Group& group, const std::map<std::string_view, std::int64_t>& experts, const Location& folder)
{
    for (Parameter& parameter : group.parameters) {
        const auto name = expert_name(parameter.name);
        const auto layer = name ? experts.find(name->layer) : experts.end();
        const std::int64_t on_each_rank = layer != experts.end() ? layer->second / group.expert_ranks : 0;
        if (!name || name->number < 0 || name->number >= on_each_rank || layer->second % group.expert_ranks != 0) {
            refuse(folder, "expert-parallel in an unknown way",
                   fmt::format("no expert's file accounts for '{}'", printable(parameter.name)));
        }
        parameter.name =
            fmt::format("{}{}{}", name->layer, group.expert_rank * on_each_rank + name->number, name->rest);
    }
}

/// Without ZeRO. Only the names that DeepSpeed gives to groups of experts tell how many files there must be.
void read_expert_optimizers(Tag& tag, const Location& folder)
{
    constexpr std::string_view group_word = "ep_size_";
    std::int64_t ranks = 1;
    for (std::int64_t rank = 0;; ++rank) {
        const Location path = folder / fmt::format("expp_rank_{}_mp_rank_00_optim_states.pt", rank);
        if (rank >= ranks && !is_file(path)) {
            return;
        }
        for (const Leaf& leaf :
             tag.expert_optimizers.emplace_back(open_expert_file(tag, path)).tree->checkpoint().leaves) {
            const auto* name = leaf.path.ends_with("/name") ? std::get_if<std::string>(&leaf.value) : nullptr;
            if (name != nullptr && name->starts_with(group_word)) {
                ranks = std::max(ranks, parse_integer(name->substr(group_word.size())).value_or(1));
            }
        }
    }
}

} // namespace

void read_experts(Tag& tag, const Location& folder)
{
    Stage& stage = tag.stages.front();
    const auto counts = with_context(stage.model.file->name(),
                                     [&] { return entry(stage.model.file->root(), "num_experts").integers(); });
    std::map<std::string_view, std::int64_t> experts;
    for (std::size_t layer = 0; layer < counts.size(); ++layer) {
        for (std::int64_t expert = 0; expert < counts[layer]; ++expert) {
            const Location path = folder / fmt::format("layer_{}_expert_{}_mp_rank_00_model_states.pt", layer, expert);
            const torch::SavedFile& file = *tag.parts.emplace_back(ModulePart{open_expert_file(tag, path)}).saved.file;
            for (const auto& [key, node] : with_context(path, [&] { return named_entries(file.root()); })) {
                if (const auto name = expert_name(key)) {
                    experts[name->layer] = counts[layer];
                }
            }
        }
    }
    for (Group& group : stage.groups) {
        if (group.expert_ranks > 1) {
            number_globally(group, experts, folder);
        }
    }
    if (!tag.has_zero()) {
        read_expert_optimizers(tag, folder);
    }
}

} // namespace shardscope::deepspeed
