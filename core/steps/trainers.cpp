#include "core/steps/trainers.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace shardscope {
namespace {

using enum MemberRule::Kind;
using enum StepMember::Role;

constexpr const char* always = "";

constexpr MemberRule hugging_face_weights{
    R"((?:pytorch_)?model(?:-\d+-of-\d+)?\.(?:safetensors|bin)(?:\.index\.json)?)", "model", Model, nullptr, Together};
constexpr MemberRule dcp_files{R"((?:__\d+)?\.metadata|__\d+_\d+\.distcp)", "state", Model, always, Together};

constexpr auto trainer_members = std::to_array<MemberRule>({
    {hugging_face_weights.names, "model", Model, R"(!adapter_.* !pytorch_model_fsdp.* !global_step\d+)", Together},
    {R"(adapter_model\.(?:safetensors|bin))", "adapter_model", Model, R"(adapter_config\.json)", Together},
    {R"((?P<key>pytorch_model_fsdp(?:_\d+)?)(?:\.bin)?)", "pytorch_model_fsdp", Model},
    {R"(optimizer(?:\.pt|\.bin|_0))", "optimizer", Optimizer, R"(scheduler\.pt !global_step\d+ !.*optimizer.*)"},
    {R"(global_step\d+)", "deepspeed", Optimizer, "latest"},
    {R"(scheduler\.pt)", "scheduler", State, R"(optimizer(\.pt|\.bin|_0) rng_state.*)"},
    {.names = R"(rng_state(?:_(?P<rank>\d+))?\.pth)",
     .key = "rng_state",
     .needed_if = R"(optimizer(\.pt|\.bin|_0) scheduler\.pt trainer_state\.json training_args\.bin)",
     .rank_names = {"rng_state_{rank}.pth", "rng_state.pth"}},
    {R"(scaler\.pt)", "scaler"},
    {R"(trainer_state\.json)", "trainer_state.json", State, "rng_state.*", Each, true},
    {R"(training_args\.bin)", "training_args"},
    {R"(config\.json)", "config.json", State, nullptr, Marker},
    {R"(adapter_config\.json)", "adapter_config.json", State, "adapter_model.*", Marker},
    {"latest", "latest", State, nullptr, Marker},
});

constexpr auto accelerate_members = std::to_array<MemberRule>({
    {R"((?P<key>(?:pytorch_)?model(?:_fsdp)?(?:_\d+)?)(?:\.safetensors|\.bin)?)", "model", Model, "!.*model.*"},
    {R"((?P<key>optimizer(?:_\d+)?)(?:\.bin)?)", "optimizer", Optimizer},
    {R"((?P<key>(?:scheduler|sampler|dl_state_dict)(?:_\d+)?)\.bin)", "scheduler"},
    {R"((?P<key>custom_checkpoint_\d+)\.pkl)", "custom_checkpoint"},
    {R"(scaler\.pt)", "scaler"},
    {R"(random_states_(?P<rank>\d+)\.pkl)", "random_states", State, always, Each, true},
});

constexpr auto verl_members = std::to_array<MemberRule>({
    {R"(model_world_size_(?P<world>\d+)_rank_(?P<rank>\d+)\.pt)", "model", Model},
    {R"(optim_world_size_(?P<world>\d+)_rank_(?P<rank>\d+)\.pt)", "optim", Optimizer},
    {R"(extra_state_world_size_(?P<world>\d+)_rank_(?P<rank>\d+)\.pt)", "extra_state"},
    {R"((?P<key>actor|critic))", "actor", Model, nullptr, Nested},
    {R"((?P<key>data(?:_\d+)?)\.pt)", "data"},
    {R"(fsdp_config\.json)", "fsdp_config.json", State, nullptr, Marker},
    // An export for other tools, which verl does not resume from.
    {"huggingface|lora_adapter", nullptr},
});

constexpr auto megatron_members = std::to_array<MemberRule>({
    {R"(\.metadata|__\d+_\d+\.distcp|mp_rank_\d+(?:_\d+)*)", "state", Model, always, Together},
    {.names = R"(common\.pt)", .key = "common", .needed_if = R"(metadata\.json)", .stand_in = "common_state%2F"},
    {R"(train_state\.pt)", "train_state"},
    {R"(metadata\.json)", "metadata.json", State, R"(common\.pt)", Marker, true},
    {R"(run_config\.yaml)", "run_config.yaml", State, nullptr, Marker},
    {"tokenizer", nullptr},
});

constexpr auto lightning_members = std::to_array<MemberRule>({
    dcp_files,
    {R"(meta\.pt)", "meta", State, always, Each, true},
});

constexpr auto deepspeed_members = std::to_array<MemberRule>({
    {R"(.*(?:model|optim)_states\.pt)", "state", Model, always, Together},
});

constexpr auto orbax_members = std::to_array<MemberRule>({
    {R"(_CHECKPOINT_METADATA|commit_success\.txt|orbax\.checkpoint)", nullptr},
    {R"([^.].*)", "state", Model, always, Together},
});

constexpr auto item_members = std::to_array<MemberRule>({
    {R"(model_(?P<rank>\d+)\.pt)", "model", Model},
    {R"((?P<key>optim[a-z_]*)_(?P<rank>\d+)\.pt)", "optimizer", Optimizer},
    {R"((?P<key>[a-z_]+)_(?P<rank>\d+)\.pt)"},
});

constexpr auto loop_members = std::to_array<MemberRule>({
    hugging_face_weights,
    {dcp_files.names, "state", Model, nullptr, Together},
});

constexpr auto other_members = std::to_array<MemberRule>({
    {R"((?P<key>consolidated)\.(?P<rank>\d+)\.pth)"},
    {R"((?P<key>[^.].*?)??[._-]?rank[_-]?(?P<rank>\d+)(?:[_-]of[_-](?P<world>\d+))?\.(?:pt|pth|bin))", "state"},
    {R"((?P<key>[^.].*)\.(?:pt|pth|bin|ckpt|safetensors|msgpack|npz|npy))"},
    {R"((?P<key>[^.]+))"},
});

constexpr const char* iteration_file = "latest_checkpointed_iteration.txt";

constexpr auto trainer_rows = std::to_array<Trainer>({
    {"Hugging Face's Trainer",
     {R"(<step> trainer_state\.json)", R"(rng_state(_\d+)?\.pth trainer_state\.json|training_args\.bin)",
      R"(scheduler\.pt trainer_state\.json)", R"(<step> latest global_step\d+ (adapter_)?config\.json)"},
     trainer_members},
    {"accelerate", {R"(random_states_\d+\.pkl)", R"(<step> pytorch_model_fsdp_\d+ optimizer_\d+)"}, accelerate_members},
    {.name = "verl",
     .signs = {R"((model|optim|extra_state)_world_size_\d+_rank_\d+\.pt)", "<step> actor"},
     .members = verl_members,
     .tracker = {iteration_file, R"(global_step_(\d+))"}},
    {.name = "Megatron",
     .signs = {R"(metadata\.json|common\.pt __\d+_\d+\.distcp !meta\.pt)", R"(mp_rank_\d+(_\d+)*)"},
     .members = megatron_members,
     .tracker = {iteration_file, R"(iter_0*(\d+)|(release))"}},
    {"Lightning", {R"(meta\.pt __\d+_\d+\.distcp)"}, lightning_members},
    {.name = "DeepSpeed",
     .signs = {R"(.*mp_rank_\d+_(model|optim)_states\.pt)"},
     .members = deepspeed_members,
     .takes_others = false,
     .lone_member_is_top = true,
     .tracker = {"latest", R"((global_step\d+))", true}},
    {.name = "Orbax",
     .signs = {R"(_CHECKPOINT_METADATA|orbax\.checkpoint)"},
     .members = orbax_members,
     .takes_others = false,
     .lone_member_is_top = true},
    {.name = "a loop that saves each item of each rank",
     .signs = {R"(<step> model_\d+\.pt [a-z_]+_0\.pt [a-z_]+_1\.pt)"},
     .members = item_members,
     .lone_member_is_top = true},
    {.name = "a training loop",
     .signs = {R"(<step> (pytorch_)?model.*|weights.*|\.metadata optim.* !\.snapshot_metadata !manifest\.json)",
               R"(.*rank[_-]?0+([_-]of[_-]\d+)?\.(pt|pth|bin)|consolidated\.00\.pth !.*\.safetensors !config\.json)"},
     .members = loop_members,
     .lone_member_is_top = true},
});

} // namespace

std::span<const Trainer> trainers()
{
    return trainer_rows;
}

const Trainer* trainer_named(std::string_view name)
{
    const auto* const found = std::ranges::find(trainer_rows, name, &Trainer::name);
    return found != trainer_rows.end() ? found : nullptr;
}

std::span<const MemberRule> other_member_rules()
{
    return other_members;
}

std::optional<std::string> companion_for_world(std::string_view name, const std::function<std::string()>& read,
                                               int ranks)
{
    if (name.substr(name.rfind('/') + 1) != "fsdp_config.json") {
        return std::nullopt;
    }
    std::string text = read();
    RE2::Replace(&text, R"("world_size"\s*:\s*\d+)", fmt::format(R"("world_size": {})", ranks));
    return text;
}

} // namespace shardscope
