#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/deepspeed/deepspeed.hpp"
#include "core/formats/deepspeed/model.hpp"
#include "core/formats/deepspeed/model_files.hpp"
#include "core/formats/deepspeed/optimizer.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope::deepspeed {

namespace {

constexpr std::string_view pointer_name = "latest";
constexpr std::size_t max_tag_bytes = 1024;

/// Keys of the model file that have become `model`, or that describe the layout.
constexpr auto consumed_keys = std::to_array<std::string_view>(
    {"module", "buffer_names", "param_shapes", "frozen_param_shapes", "frozen_param_fragments", "shared_params",
     "checkpoint_parallel_dimensions", "universal_checkpoint_info"});
constexpr auto metadata_keys = std::to_array<std::string_view>({"ds_version", "dp_world_size", "mp_world_size"});

/// Catches what the files' names do not show once some of them are lost.
void require_data_parallel(const SavedTree& tree, const Location& folder)
{
    const auto exceeds_one = [&](const std::string& path) {
        const Leaf* leaf = tree.leaf(path);
        const auto* number = leaf != nullptr ? std::get_if<std::int64_t>(&leaf->value) : nullptr;
        return number != nullptr && *number > 1;
    };
    const Leaf* module = tree.leaf("module");
    if (exceeds_one("checkpoint_parallel_dimensions/pp_degree") || (module != nullptr && module->value == Value{})) {
        refuse(folder, "pipeline-parallel", "its layers are saved apart");
    }
    if (exceeds_one("mp_world_size") || exceeds_one("checkpoint_parallel_dimensions/tp_degree")) {
        refuse(folder, "model-parallel", "its model file says so");
    }
    if (tree.leaf("ds_autoep_layers") != nullptr || tree.checkpoint().nodes.contains("ds_autoep_layers")) {
        refuse(folder, "expert-parallel", "its model file says so");
    }
}

/// The scheduler, the counters, the configuration, and the client state that was saved among them.
void add_other_state(SourceBuilder& builder, SavedTree& tree)
{
    std::set<std::string_view> seen(consumed_keys.begin(), consumed_keys.end());
    for (const Leaf& leaf : tree.checkpoint().leaves) {
        const std::string_view key = std::string_view(leaf.path).substr(0, leaf.path.find('/'));
        const bool is_value = key == leaf.path && leaf.kind == LeafKind::Value;
        if (!seen.insert(key).second || (key == "optimizer" && is_value && leaf.value == Value{})) {
            continue;
        }
        const std::string name(key);
        if (is_value && std::ranges::count(metadata_keys, key) > 0) {
            builder.checkpoint().metadata.emplace_back(name, leaf.value);
        } else {
            tree.copy(builder, name, key == "model" || key == "optimizer" ? "client_" + name : name);
        }
    }
}

/// Null unless `folder` holds a ZeRO checkpoint.
SourcePtr open_tag(const Location& folder, const std::vector<std::string>& names)
{
    if (std::ranges::none_of(names, is_zero_file)) {
        return nullptr;
    }
    const FileSet set(folder, names);
    if (std::ranges::none_of(
            names, [](const std::string& name) { return name.ends_with("_rank_0_mp_rank_00_optim_states.pt"); })) {
        set.name_lost_ranks(1); // Only the file of rank 0 says how many there are.
    }
    StateFiles files;
    const auto optimizer_file = files.open(set.optimizer_file(0));
    const Scheme scheme = scheme_of(*optimizer_file, folder);
    set.require_no_more_than(scheme.ranks);
    set.name_lost_ranks(scheme.ranks);
    const auto model_file = files.open(set.model_file(0, scheme.stage == 3));
    SavedTree tree(*model_file);
    require_data_parallel(tree, folder);

    std::vector<Group> groups = read_groups(set, files, *optimizer_file, scheme);
    with_context(model_file->name(), [&] { place_parameters(groups, *model_file, *optimizer_file, scheme); });
    Weights weights = scheme.stage == 3 ? read_frozen(set, files, *model_file, scheme.ranks) : Weights();
    for (const Group& group : groups) {
        for (const Parameter& parameter : group.parameters) {
            weights.insert_or_assign(parameter.name, Weight{parameter.placement, group.weights});
        }
    }

    SourceBuilder builder("deepspeed", folder);
    builder.checkpoint().mesh = Mesh::unnamed(scheme.ranks);
    builder.checkpoint().metadata.emplace_back("zero_stage", std::int64_t{scheme.stage});
    files.describe(builder.checkpoint());
    if (builder.checkpoint().has_checksums) {
        builder.set_data_check(std::bind_front(model_file_faults, folder));
    }
    PieceJoiner joiner(builder);
    add_model(builder, joiner, *model_file, tree, std::move(weights), scheme.stage);
    add_optimizer(builder, joiner, *optimizer_file, groups, scheme);
    add_other_state(builder, tree);
    return std::move(builder).build();
}

/// The folder that a `latest` file names, if its text can be a tag.
std::optional<Location> folder_named_by(const Probe& pointer)
{
    const std::string_view text = pointer.head;
    const std::string_view tag = trim(text.substr(0, text.find_last_not_of("\r\n") + 1));
    if (tag.empty() || tag.size() > max_tag_bytes || printable(tag) != tag) {
        return std::nullopt;
    }
    if (tag.starts_with('/') || std::ranges::count(split(tag, '/'), "..") > 0) {
        return std::nullopt;
    }
    return member_path(folder_of(pointer.path), tag);
}

SourcePtr open_pointer(const Probe& pointer)
{
    const auto folder = folder_named_by(pointer);
    const SourcePtr source = folder && is_folder(*folder) ? open_tag(*folder, list_folder(*folder)) : nullptr;
    return source ? with_note(source, say("Opened {}, which {} names", folder->name(), pointer.path)) : nullptr;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        return open_tag(probe.path, probe.names);
    }
    const std::string name = probe.path.name();
    if (name == pointer_name) {
        if (const auto folder = folder_named_by(probe); folder && !is_folder(*folder)) {
            fail(ErrorKind::NotFound, "{} names the folder {}, which is missing; name the folder of another tag",
                 probe.path, *folder);
        }
        return open_pointer(probe);
    }
    if (!is_state_file(name)) {
        return nullptr;
    }
    const Location folder = folder_of(probe.path);
    const std::vector<std::string> names = list_folder(folder);
    // A file that was put somewhere by itself is an ordinary torch.save.
    const SourcePtr source = std::ranges::count_if(names, is_state_file) > 1 ? open_tag(folder, names) : nullptr;
    return source ? with_note(source, say("Opened all of {}, of which {} is a part", folder, name)) : nullptr;
}

SourcePtr try_open_run(const Probe& probe)
{
    const Location pointer = probe.path / pointer_name;
    return probe.holds(pointer_name) && is_file(pointer) ? open_pointer(Probe::of(pointer)) : nullptr;
}

} // namespace shardscope::deepspeed
