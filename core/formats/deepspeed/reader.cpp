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

std::string_view top_key_of(const Leaf& leaf)
{
    return std::string_view(leaf.path).substr(0, leaf.path.find('/'));
}

/// The scheduler, the counters, the configuration, and the client state that was saved among them.
void add_other_state(SourceBuilder& builder, const Tag& tag)
{
    SavedTree& tree = *tag.stages.front().model.tree;
    std::set<std::string_view> seen;
    if (!tag.has_zero()) {
        seen.insert("optimizer");
    }
    for (const Leaf& leaf : tree.checkpoint().leaves) {
        const std::string_view key = top_key_of(leaf);
        if (!seen.insert(key).second) {
            continue;
        }
        if (const auto name = key_in_tree(leaf)) {
            tree.copy(builder, std::string(key), *name);
        } else if (std::ranges::count(metadata_keys, key) > 0) {
            builder.checkpoint().metadata.emplace_back(key, leaf.value);
        }
    }
}

/// Null unless `folder` holds a checkpoint of ZeRO, of a pipeline or of experts. Any other is one torch.save.
SourcePtr open_tag(const Location& folder, const std::vector<std::string>& names)
{
    const auto is_part = [](const std::string& name) {
        return is_zero_file(name) || is_layer_file(name) || is_expert_file(name);
    };
    return std::ranges::any_of(names, is_part) ? source_of(read_tag(folder, names), folder) : nullptr;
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

std::optional<std::string> key_in_tree(const Leaf& saved)
{
    const std::string key(top_key_of(saved));
    const bool is_value = key == saved.path && saved.kind == LeafKind::Value;
    if (std::ranges::count(consumed_keys, key) > 0 || (is_value && std::ranges::count(metadata_keys, key) > 0) ||
        (key == "optimizer" && is_value && saved.value == Value{})) {
        return std::nullopt;
    }
    return key == "model" || key == "optimizer" ? "client_" + key : key;
}

SourcePtr source_of(const Tag& tag, const Location& folder)
{
    const Scheme& scheme = tag.stages.front().scheme;
    SourceBuilder builder("deepspeed", folder);
    builder.checkpoint().mesh = Mesh::unnamed(tag.has_zero() ? scheme.ranks * static_cast<int>(tag.stages.size()) : 1);
    builder.checkpoint().metadata.emplace_back("zero_stage", std::int64_t{scheme.stage});
    tag.files.describe(builder.checkpoint());
    if (builder.checkpoint().has_checksums) {
        builder.set_data_check(std::bind_front(model_file_faults, folder));
    }
    PieceJoiner joiner(builder);
    add_model(builder, joiner, tag);
    add_optimizer(builder, joiner, tag);
    add_other_state(builder, tag);
    return std::move(builder).build();
}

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
    // A file that was put somewhere by itself is an ordinary torch.save. So is any without ZeRO, as it has whole
    // tensors.
    const bool is_part = std::ranges::count_if(names, is_state_file) > 1 && std::ranges::any_of(names, is_zero_file);
    const SourcePtr source = is_part ? open_tag(folder, names) : nullptr;
    return source ? with_note(source, say("Opened all of {}, of which {} is a part", folder, name)) : nullptr;
}

SourcePtr try_open_run(const Probe& probe)
{
    const Location pointer = probe.path / pointer_name;
    return probe.holds(pointer_name) && is_file(pointer) ? open_pointer(Probe::of(pointer)) : nullptr;
}

} // namespace shardscope::deepspeed
