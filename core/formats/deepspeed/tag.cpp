#include "core/formats/deepspeed/tag.hpp"

#include "core/formats/deepspeed/model.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace shardscope::deepspeed {
namespace {

using Names = std::vector<std::string>;

std::int64_t count_at(const SavedTree& tree, const std::string& path)
{
    return tree.value<std::int64_t>(path).value_or(1);
}

/// Refuses a tag that cannot be joined. A file that is lost or cut short is reported instead, since that much can be
/// told of any tag, and lets the search for a sound step go on.
[[noreturn]] void refuse_if_whole(const Location& folder, const Names& names, std::string_view kind,
                                  std::string_view sign)
{
    StateFiles files;
    for (const std::string& name : names) {
        if (is_state_file(name)) {
            files.open(folder / name);
        }
    }
    const FileSet first(folder, names);
    const bool has_zero = std::ranges::any_of(names, is_zero_file);
    const Scheme scheme = has_zero ? scheme_of(*files.open(first.optimizer_file(0)), folder) : Scheme{.ranks = 1};
    const std::int64_t parts =
        count_at(*OpenFile(files.open(first.model_file(0, scheme.stage == 3))).tree, "mp_world_size");
    for (int part = 0; part < parts; ++part) {
        const FileSet set(folder, names, part);
        for (int rank = 0; rank < scheme.ranks; ++rank) {
            std::ignore = set.model_file(rank, scheme.stage == 3);
            std::ignore = has_zero ? set.optimizer_file(rank) : folder;
        }
    }
    refuse(folder, kind, sign);
}

/// Whether a layer's file is that of a tensor-parallel rank after the first.
bool is_slice_of_layer(const std::string& name)
{
    return is_layer_file(name) && std::ranges::count(name, '-') > 1 && !name.ends_with("-model_00-model_states.pt");
}

void refuse_by_names(const Tag& tag, const Location& folder, const Names& names)
{
    for (const std::string& name : names) {
        if (name == "offloaded_tensors") {
            refuse_if_whole(folder, names, "NVMe-offloaded", "it has the folder " + name);
        }
        if (is_expert_file(name) && (tag.is_pipeline || name.starts_with("expert_"))) {
            refuse_if_whole(folder, names,
                            tag.is_pipeline ? "pipeline- and expert-parallel" : "expert-parallel in the first form",
                            "it has " + name);
        }
        if (is_slice_of_layer(name) || (!tag.is_pipeline && model_parallel_rank_of(name) != 0)) {
            refuse_if_whole(folder, names, "model-parallel", "it has " + name);
        }
    }
}

/// Catches what the names do not show, or no longer once some files are lost.
void refuse_by_content(const Tag& tag, const Stage& stage, const Location& folder, const Names& names)
{
    const SavedTree& tree = *stage.model.tree;
    const Leaf* module = tree.leaf("module");
    const bool has_layers_apart = module != nullptr && module->value == Value{};
    if (has_layers_apart && !tag.is_pipeline) {
        fail(Cause::Missing, "{} is of a pipeline, but the files of its layers are missing; copy them again", folder);
    }
    if (tag.is_pipeline && (!has_layers_apart || stage.scheme.stage == 3)) {
        refuse(folder, "pipeline-parallel in an unknown way",
               fmt::format("it has {} beside a whole module", *std::ranges::find_if(names, is_layer_file)));
    }
    if ((!tag.is_pipeline && count_at(tree, "mp_world_size") > 1) ||
        count_at(tree, "checkpoint_parallel_dimensions/tp_degree") > 1) {
        refuse_if_whole(folder, names, "model-parallel", "its model file says so");
    }
    if (tree.checkpoint().nodes.contains("ds_autoep_layers") && tree.leaf("ds_autoep_layers") == nullptr) {
        refuse_if_whole(folder, names, "expert-parallel by AutoEP", "its model file says so");
    }
    if (tag.has_experts && !tree.value<std::int64_t>("num_experts/0")) {
        refuse(folder, "expert-parallel in an unknown way",
               fmt::format("it has {}, but no list of experts", *std::ranges::find_if(names, is_expert_file)));
    }
}

/// Muon orthogonalises whole matrices. The ZeRO optimizer of stages 1 and 2 therefore keeps their whole momentum,
/// unless it is offloaded; the other optimizers gather it at each step.
bool keeps_whole_momentum(const Stage& stage, const Group& group)
{
    const SavedTree& optimizer = *stage.optimizer.tree;
    const SavedTree& model = *stage.model.tree;
    const std::string zero = "ds_config/zero_optimization/";
    const bool is_offloaded = model.value<std::string>(zero + "offload_optimizer/device").value_or("none") != "none" ||
                              model.value<bool>(zero + "cpu_offload").value_or(false);
    return stage.scheme.stage < 3 && !is_offloaded && has_zero_optimizer(stage) &&
           optimizer
               .value<bool>(
                   fmt::format("{}/{}/param_groups/{}/use_muon", zero_key, stage.scheme.inner_key, group.number))
               .value_or(false);
}

void read_stage(Tag& tag, const Location& folder, const Names& names)
{
    const int number = static_cast<int>(tag.stages.size());
    const FileSet set(folder, names, number);
    Stage& stage = tag.stages.emplace_back();
    const bool has_zero = std::ranges::any_of(names, is_zero_file);
    if (has_zero) {
        if (std::ranges::count(names, set.optimizer_name(0)) == 0) {
            set.name_lost_ranks(1); // Only the file of rank 0 says how many there are.
        }
        stage.optimizer = OpenFile(tag.files.open(set.optimizer_file(0)));
        stage.scheme = scheme_of(*stage.optimizer.file, folder);
        set.require_no_more_than(stage.scheme.ranks);
        set.name_lost_ranks(stage.scheme.ranks);
    }
    stage.model = OpenFile(tag.files.open(set.model_file(0, stage.scheme.stage == 3)));
    refuse_by_content(tag, stage, folder, names);
    const SavedTree& tree = *stage.model.tree;
    if (const Stage& first = tag.stages.front();
        count_at(tree, "global_steps") != count_at(*first.model.tree, "global_steps") || stage.scheme != first.scheme) {
        fail(ErrorKind::Corrupt, "{} and {} are of different saves; copy one whole save", first.model.file->name(),
             stage.model.file->name());
    }
    if (!has_zero) {
        return;
    }
    const RankOrder order{tag.is_pipeline ? std::optional(number * stage.scheme.ranks) : std::nullopt,
                          tree.value<bool>("ds_config/use_data_before_expert_parallelism").value_or(false)};
    stage.groups = read_groups(set, tag.files, *stage.optimizer.file, stage.scheme, order);
    with_context(stage.model.file->name(),
                 [&] { place_parameters(stage.groups, *stage.model.file, *stage.optimizer.file, stage.scheme); });
    for (Group& group : stage.groups) {
        if (keeps_whole_momentum(stage, group)) {
            place_whole_momentum(group);
        }
    }
    if (stage.scheme.stage == 3) {
        stage.weights = read_frozen(set, tag.files, *stage.model.file, stage.scheme.ranks);
    }
}

} // namespace

bool has_zero_optimizer(const Stage& stage)
{
    return entry(stage.optimizer.file->root(), zero_key).find("zero_stage").has_value();
}

bool is_expert_file(std::string_view name)
{
    return is_state_file(name) && (name.starts_with("expp_rank_") || name.find("expert_") != std::string_view::npos);
}

bool is_layer_file(std::string_view name)
{
    return name.starts_with("layer_") && name.ends_with("-model_states.pt");
}

Tag read_tag(const Location& folder, const Names& names)
{
    Tag tag;
    tag.is_pipeline = std::ranges::any_of(names, is_layer_file);
    tag.has_experts = std::ranges::any_of(names, is_expert_file);
    refuse_by_names(tag, folder, names);
    do {
        read_stage(tag, folder, names);
    } while (std::ssize(tag.stages) < count_at(*tag.stages.front().model.tree, "mp_world_size"));
    for (const std::string& name : names) {
        if (model_parallel_rank_of(name) >= std::ssize(tag.stages)) {
            fail(ErrorKind::Corrupt,
                 "{} was saved by {}, but also holds {}, which is left from another save; move it away", folder,
                 count_of(tag.stages.size(), "stage"), name);
        }
    }
    tag.has_experts = tag.has_experts || !tag.stages.front().scheme.partition_counts.empty();
    if (tag.is_pipeline) {
        read_layers(tag, folder, names);
    } else if (tag.has_experts) {
        read_experts(tag, folder);
    }
    for (Stage& stage : tag.stages) {
        for (const Group& group : stage.groups) {
            for (const Parameter& parameter : group.parameters) {
                stage.weights.insert_or_assign(parameter.name, Weight{parameter.placement, group.weights});
            }
        }
    }
    return tag;
}

} // namespace shardscope::deepspeed
