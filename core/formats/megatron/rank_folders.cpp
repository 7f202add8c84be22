#include "core/formats/megatron/rank_folders.hpp"

#include "core/formats/torch/torch.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

namespace shardscope::megatron {
namespace {

std::optional<Grid> grid_of(const Checkpoint& file)
{
    const auto tensor = integer_at(file, "args/tensor_model_parallel_size");
    const auto stages = integer_at(file, "args/pipeline_model_parallel_size");
    const std::int64_t experts = integer_at(file, "args/expert_model_parallel_size").value_or(1);
    // Before version 2, the rows of Q, K and V lay in another order.
    const auto* const version = std::get_if<double>(value_at(file, "checkpoint_version"));
    if (!tensor || !stages || version == nullptr || *version < 2) {
        return std::nullopt;
    }
    // Where experts are cut otherwise than the rest, the folders' names do not tell which piece each holds.
    if (integer_at(file, "args/num_experts") &&
        integer_at(file, "args/expert_tensor_parallel_size").value_or(*tensor) != *tensor) {
        return std::nullopt;
    }
    const auto [least, most] = std::minmax({*tensor, *stages, experts});
    if (least < 1 || most > max_ranks || *tensor * *stages * experts > max_ranks) {
        return std::nullopt;
    }
    return Grid{static_cast<int>(*stages), static_cast<int>(experts), static_cast<int>(*tensor)};
}

void require_one_save(const Checkpoint& first, const Checkpoint& other)
{
    if (grid_of(other) != grid_of(first) || integer_at(other, "iteration") != integer_at(first, "iteration")) {
        fail(Cause::Malformed,
             "{} and {} differ in their iteration or their parallel sizes, so they are not of one save",
             file_name(first.location), file_name(other.location));
    }
}

} // namespace

Mesh Grid::mesh() const
{
    std::vector<MeshAxis> axes{{"pp", stages}, {"ep", expert_ranks}, {"tp", tensor_ranks}};
    std::erase_if(axes, [](const MeshAxis& axis) { return axis.size == 1; });
    return axes.empty() ? Mesh() : Mesh(std::move(axes));
}

std::string Grid::folder_name(int rank) const
{
    return fmt::format("mp_rank_{:02}{}{}", tensor_rank_of(rank),
                       stages > 1 ? fmt::format("_{:03}", stage_of(rank)) : "",
                       expert_ranks > 1 ? fmt::format("_{:03}", expert_rank_of(rank)) : "");
}

bool is_rank_folder_name(const std::string& name)
{
    static const RE2 pattern(R"(mp_rank_\d{2,}(_\d{3,}){0,2})", RE2::Latin1);
    return RE2::FullMatch(name, pattern);
}

const Value* value_at(const Checkpoint& file, std::string_view path)
{
    const auto found = std::ranges::find(file.leaves, path, &Leaf::path);
    return found != file.leaves.end() && found->kind == LeafKind::Value ? &found->value : nullptr;
}

std::optional<std::int64_t> integer_at(const Checkpoint& file, std::string_view path)
{
    const auto* const number = std::get_if<std::int64_t>(value_at(file, path));
    return number != nullptr ? std::optional(*number) : std::nullopt;
}

SourcePtr open_torch_file(const Location& file)
{
    if (!is_file(file)) {
        fail(Cause::Missing, "{} is missing; copy it too, or name one rank's file to open it alone", file);
    }
    const Probe probe = Probe::of(file);
    SourcePtr source = torch::try_open(probe);
    if (!source) {
        fail(Cause::Truncated, "{} is truncated or was not written by torch.save; copy it again", file);
    }
    return source;
}

std::optional<RankFolders> open_rank_folders(const Probe& folder)
{
    // Any rank's file tells which others there must be.
    SourcePtr witness;
    std::string witness_name;
    for (auto name = folder.names.begin(); name != folder.names.end() && !witness; ++name) {
        try {
            witness = is_rank_folder_name(*name) ? open_torch_file(folder.path / *name / rank_file_name) : nullptr;
            witness_name = *name;
        } catch (const Error& error) {
            rethrow_unless_bad_data(error);
        }
    }
    const auto grid = witness ? grid_of(witness->checkpoint()) : std::nullopt;
    if (!grid) {
        return std::nullopt;
    }
    std::map<std::string, int> ranks;
    for (int rank = 0; rank < grid->ranks(); ++rank) {
        ranks.emplace(grid->folder_name(rank), rank);
    }
    // Folders that its sizes do not account for were written by some other tool, in a way of its own.
    if (std::ranges::any_of(folder.names,
                            [&](const auto& name) { return is_rank_folder_name(name) && !ranks.contains(name); })) {
        return std::nullopt;
    }
    RankFolders found{folder.path, *grid, std::vector<SourcePtr>(ranks.size())};
    const std::vector<std::pair<std::string, int>> in_order(ranks.begin(), ranks.end());
    for_each_file(folder.path, in_order.size(), [&](std::size_t i) {
        const auto& [name, rank] = in_order[i];
        found.files[rank] = name == witness_name ? witness : open_torch_file(folder.path / name / rank_file_name);
        require_one_save(witness->checkpoint(), found.files[rank]->checkpoint());
    });
    return found;
}

} // namespace shardscope::megatron
