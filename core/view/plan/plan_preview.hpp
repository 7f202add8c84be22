#pragma once

#include "core/run/prepared_plan.hpp"
#include "core/view/plan/shard_map.hpp"
#include "core/view/plan/traffic.hpp"
#include "core/view/tree/outline.hpp"
#include "core/view/wording.hpp"

namespace shardscope {

/// A prepared plan, with the printable texts that a view shows around it.
struct PlanPreview : PreparedPlan {
    /// As `face` words it.
    [[nodiscard]] std::string text_of(const Problem& problem) const;

    /// Calls account_for_files, and renews the remarks, of which the first says if a checkpoint will be replaced.
    void set_destination(const Location& destination, bool may_overwrite);

    Face face = Face::CommandLine;
    /// How the job will be run, for a report's command. set_destination sets the first.
    bool overwrite = false;
    bool verify = false;
    Traffic traffic;
    /// The name of the file that the plan was read from, if it was.
    std::string file;
    std::string summary;
    /// "Keeps the saved layout: dp 2 × tp 2", or both meshes.
    std::string meshes;
    /// The first few notices, warnings before notes, and a count of the rest.
    std::vector<std::string> remarks;
    /// For each of Plan::entries, the node of its origin, or the root if the outline has none.
    std::vector<NodeId> nodes;
    /// Positions in Plan::entries, conflicts and missing leaves first, and then in the order of the outline.
    std::vector<std::size_t> order;
    /// A short name for each source.
    std::vector<std::string> source_names;
    /// For a path, the position of its first problem in CheckReport::problems.
    std::map<std::string, std::size_t, std::less<>> first_problems;
};

/// `outline` is that of the first source. The plan need not be sound.
PlanPreview preview_plan(const Outline& outline, PreparedPlan prepared, Face face);

/// The entry at or below `node` that is most worth a look: one with a problem, or else the largest that is loaded.
std::optional<std::size_t> entry_to_show(const PlanPreview& preview, const Outline& outline, NodeId node);

std::optional<std::size_t> entry_of(const Plan& plan, const Problem& problem);

/// The problems that have a place on the wanted map.
std::vector<Problem> problems_within(const PlanPreview& preview, const TensorMaps& maps);

struct PlanRowText {
    std::string path;
    std::string verdict;
    /// "base.safetensors: encoder.w", or "no source".
    std::string origin;
    /// "replicated → ranks", or the one layout if it stays.
    std::string layout;
    std::string bytes_read;
    /// What is done to it, or what is wrong with it.
    std::string reason;
};

PlanRowText plan_row_text(const PlanPreview& preview, const PlanEntry& entry);

} // namespace shardscope
