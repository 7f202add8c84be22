#include "core/run/plan_file.hpp"

#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/plan/resolve/output_formats.hpp"
#include "core/run/reroute/rerouted_source.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

namespace shardscope {

namespace fs = std::filesystem;

void save_plan(const Plan& plan, const fs::path& destination, const fs::path& file)
{
    if (is_file(file) && open_input(file)->size_bytes() > 0 && !is_plan_file(file)) {
        fail(ErrorKind::Usage, "{} exists and is not a plan, so it was not replaced; choose another name",
             file.string());
    }
    SavedPlan saved{plan, fs::absolute(destination)};
    for (PlanSource& source : saved.plan.sources) {
        source.location = fs::absolute(source.location); // Links stay, as a cache snapshot is made of them.
    }
    replace_file(file, plan_to_json(saved));
}

SavedPlan load_plan(const fs::path& file)
{
    constexpr std::uint64_t max_plan_bytes = std::uint64_t{1} << 30U;
    if (!is_file(file)) {
        fail(ErrorKind::NotFound, "{} is not a plan file; write one with --save-plan", file.string());
    }
    const auto input = open_input(file);
    if (input->size_bytes() > 0 &&
        input->read_string(0, std::min<std::uint64_t>(input->size_bytes(), 64)).find('\0') != std::string::npos) {
        fail(ErrorKind::Corrupt, "{} is not UTF-8 text, so it is not a plan; write one with --save-plan",
             file.string());
    }
    const std::string text = read_all(*input, max_plan_bytes);
    return with_context(file.string(), [&] { return plan_from_json(text); });
}

bool is_plan_file(const fs::path& file)
{
    constexpr std::uint64_t head_bytes = 4096;
    if (!is_file(file)) {
        return false;
    }
    const auto input = open_input(file);
    return is_plan_json(input->read_string(0, std::min(head_bytes, input->size_bytes())));
}

std::vector<SourcePtr> open_sources(const Plan& plan)
{
    std::vector<SourcePtr> sources;
    sources.reserve(plan.sources.size());
    for (const PlanSource& source : plan.sources) {
        sources.push_back(open_checkpoint(source.location, sources.empty()
                                                               ? OpenOptions{plan.recipe.merge, plan.recipe.fused_rules}
                                                               : OpenOptions{}));
    }
    return rerouted_for(std::move(sources), plan.recipe);
}

std::vector<SourcePtr> with_further_sources(SourcePtr first, const Recipe& recipe)
{
    std::vector<SourcePtr> sources{std::move(first)};
    for (const Fallback& fallback : recipe.fallbacks) {
        sources.push_back(with_context("--fallback", [&] { return open_checkpoint(fallback.location); }));
    }
    if (!recipe.like.empty()) {
        sources.push_back(with_context("--like", [&] { return open_checkpoint(recipe.like); }));
    }
    return rerouted_for(std::move(sources), recipe);
}

std::vector<SourcePtr> rerouted_for(std::vector<SourcePtr> sources, const Recipe& recipe)
{
    if (!sources.empty() && !recipe.id_hash_sizes.empty()) {
        const int ranks =
            output_mesh((recipe.like.empty() ? sources.front() : sources.back())->checkpoint(), recipe).ranks();
        for (SourcePtr& source : std::span(sources).first(sources.size() - (recipe.like.empty() ? 0 : 1))) {
            source = with_id_tables_rerouted(source, recipe, ranks);
        }
    }
    return sources;
}

std::vector<const Checkpoint*> checkpoints_of(const std::vector<SourcePtr>& sources)
{
    std::vector<const Checkpoint*> checkpoints;
    checkpoints.reserve(sources.size());
    for (const SourcePtr& source : sources) {
        checkpoints.push_back(&source->checkpoint());
    }
    return checkpoints;
}

std::optional<std::uint64_t> free_disk_bytes(const fs::path& destination)
{
    std::error_code error;
    fs::path folder = fs::absolute(destination, error);
    while (!error && !is_folder(folder) && folder.has_relative_path()) {
        folder = folder.parent_path();
    }
    const fs::space_info space = fs::space(folder, error);
    // Some network and FUSE file systems report no size at all.
    return error || space.capacity == 0 ? std::nullopt : std::optional<std::uint64_t>(space.available);
}

} // namespace shardscope
