#pragma once

#include "core/formats/source.hpp"
#include "core/plan/checker.hpp"
#include "core/plan/plan_json.hpp"

#include <filesystem>

namespace shardscope {

/// With the sources and the destination as absolute paths, so that it runs from any folder. Replaces `file`
/// atomically, and throws Usage rather than replace a file that is not a plan, or write inside a source or the
/// destination.
void save_plan(const Plan& plan, const std::filesystem::path& destination, const std::filesystem::path& file);

/// Errors name the file.
SavedPlan load_plan(const std::filesystem::path& file);

bool is_plan_file(const std::filesystem::path& file);

/// Opens the plan's sources as its recipe says. Whether they are still the same is for check_plan to tell.
std::vector<SourcePtr> open_sources(const Plan& plan);

/// `first`, and after it the recipe's fallbacks and wanted tree: the sources to plan with.
std::vector<SourcePtr> with_further_sources(SourcePtr first, const Recipe& recipe);

/// `recipe` with the ordinary rules that its layouts, layers, config and presets stand for in this model: the recipe to
/// plan with. Throws Conflict for a model that cannot be converted or cut rightly, and Usage for what must be given.
Recipe with_model_rules(Recipe recipe, const std::vector<SourcePtr>& sources);

/// Sources as they were opened, with their id tables rerouted and the arithmetic done as the recipe says. open_sources
/// and with_further_sources do this.
std::vector<SourcePtr> rerouted_for(std::vector<SourcePtr> sources, const Recipe& recipe);

std::vector<const Checkpoint*> checkpoints_of(const std::vector<SourcePtr>& sources);

/// What can be written at `destination`, which need not exist; nothing if the file system does not say.
std::optional<std::uint64_t> free_disk_bytes(const std::filesystem::path& destination);

} // namespace shardscope
