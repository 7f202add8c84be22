#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/dcp/dcp.hpp"
#include "core/formats/discover/folder_search.hpp"
#include "core/formats/discover/rank_files.hpp"
#include "core/formats/flax/tree.hpp"
#include "core/formats/kit/shard_names.hpp"
#include "core/formats/megatron/megatron.hpp"
#include "core/formats/orbax/python_json.hpp"
#include "core/formats/step/step.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::step {
namespace {

SourcePtr open_json(const Location& file)
{
    SourceBuilder builder("json", file);
    builder.checkpoint().fingerprint = Fingerprint().add_file(file).text();
    flax::add_tree(builder, orbax::read_json_tree(file), {});
    return std::move(builder).build();
}

SourcePtr open_entry(const Location& path)
{
    if (path.extension() == ".json" && !path.name().ends_with(".index.json")) {
        return open_json(path);
    }
    const Probe probe = Probe::of(path);
    if (!probe.is_folder() && probe.head.empty()) {
        fail(Cause::Truncated, "{} is empty, so it was truncated or never written; copy it again", path);
    }
    return find_checkpoint(probe, probe.is_folder() ? Readers::Usual : Readers::AsLastResort);
}

/// The file that stands for Hugging Face weights, as transformers chooses it; null for the files of another format.
const std::string* weights_file_among(const std::vector<std::string>& files)
{
    for (const char* ending : {"model.safetensors", ".safetensors.index.json", "model.bin", ".bin.index.json"}) {
        const auto found = std::ranges::find_if(files, [&](const std::string& name) { return name.ends_with(ending); });
        if (found != files.end()) {
            return &*found;
        }
    }
    return nullptr;
}

} // namespace

SourcePtr open_member(const Location& folder, const Step::Member& member)
{
    if (member.has_rank_files()) {
        const Location own = (folder / member.files.front()).parent();
        return ranks::open_rank_files(own, member.rank_files, open_entry, own);
    }
    if (!member.name.empty() && !member.name.ends_with('/')) {
        return open_entry(folder / member.name);
    }
    if (const std::string* weights = weights_file_among(member.files)) {
        return open_entry(folder / *weights);
    }
    if (const Location first = folder / member.files.front(); ShardName::parse(first.name())) {
        fail(Cause::Missing, "the index of {} is missing, without which its trainer does not find the weights", first);
    }
    const Probe own = Probe::of(member.name.empty() ? folder : folder / member.name);
    if (SourcePtr source =
            own.holds("metadata.json") ? dcp::try_open_unflattened(own) : megatron::try_open_step_ranks(own)) {
        return source;
    }
    return find_checkpoint(own, Readers::Usual, Steps::Ignored);
}

SourcePtr open_model(const Step& step)
{
    const auto absent = std::ranges::find(step.absent, "model", &Step::Absence::key);
    if (absent != step.absent.end()) {
        require_undamaged(absent->fault);
    }
    const bool has_model = !step.members.empty() && step.members.front().role == StepMember::Role::Model;
    return has_model ? open_member(step.folder, step.members.front()) : nullptr;
}

} // namespace shardscope::step
