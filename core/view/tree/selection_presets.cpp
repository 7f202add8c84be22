#include "core/view/tree/selection_presets.hpp"

#include "core/model/path.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope {
namespace {

using namespace std::string_view_literals;

/// Names that no layer of a model has.
constexpr std::array training_names{
    "opt_state"sv,  "opt_states"sv,   "optim_state"sv, "exp_avg"sv,         "exp_avg_sq"sv,    "max_exp_avg_sq"sv,
    "square_avg"sv, "param_groups"sv, "rng_state"sv,   "rng_states"sv,      "random_states"sv, "cuda_rng_state"sv,
    "rngs"sv,       "grad_scaler"sv,  "loss_scaler"sv, "momentum_buffer"sv, "save_counter"sv};
constexpr std::array training_starts{"optimizer"sv, "lr_scheduler"sv};

/// Names that a layer could have, which count only at the top of the tree.
constexpr std::array top_names{"opt"sv,
                               "optim"sv,
                               "adam"sv,
                               "adamw"sv,
                               "scheduler"sv,
                               "scaler"sv,
                               "rng"sv,
                               "prng"sv,
                               "dataloader"sv,
                               "data_loader"sv,
                               "callbacks"sv,
                               "loops"sv,
                               "mu"sv,
                               "nu"sv,
                               "scheduler_state_dict"sv,
                               "rng_key"sv,
                               "data_iter"sv,
                               "trace"sv,
                               "scaler_state_dict"sv};
constexpr std::array moment_names{"mu"sv, "nu"sv, "trace"sv};
constexpr std::array counter_names{"step"sv,  "steps"sv, "global_step"sv, "global_steps"sv,
                                   "epoch"sv, "count"sv, "iteration"sv,   "iter_num"sv};

/// Keys that only wrap a whole training state.
constexpr std::array wrapper_names{"state"sv, "train_state"sv, "app"sv, "default"sv, "items"sv};

bool is_among(std::string_view name, std::span<const std::string_view> names)
{
    return std::ranges::find(names, name) != names.end();
}

bool is_index(std::string_view name)
{
    return name.find_first_not_of("0123456789") == std::string_view::npos;
}

std::vector<std::string> names_along(std::string_view path)
{
    std::vector<std::string> names;
    std::size_t start = 0;
    for (std::size_t at = 0; at < path.size(); ++at) {
        if (const std::size_t fold = fold_length(path, at); fold != 0) {
            names.push_back(lower_case(path.substr(start, at - start)));
            start = at + fold;
        }
    }
    names.push_back(lower_case(path.substr(start)));
    return names;
}

bool is_training_name(std::string_view name)
{
    return is_among(name, training_names) ||
           std::ranges::any_of(training_starts, [&](std::string_view start) { return name.starts_with(start); });
}

constexpr std::array all_presets{
    Preset{"Everything", [](const Leaf&) { return false; }},
    Preset{"Weights only", is_training_state},
    Preset{"Nothing", [](const Leaf&) { return true; }},
};

} // namespace

bool is_training_state(const Leaf& leaf)
{
    const std::vector<std::string> names = names_along(leaf.path);
    if (std::ranges::any_of(names, is_training_name)) {
        return true;
    }
    const auto top = std::ranges::find_if(
        names, [](const std::string& name) { return !is_among(name, wrapper_names) && !is_index(name); });
    if (top == names.end()) {
        return false;
    }
    if (is_among(*top, counter_names)) {
        return !leaf.type || element_count(leaf.type->shape) <= 1;
    }
    if (is_among(*top, moment_names)) {
        // optax keeps moments in a tuple; without one, `mu` is the layer of a variational autoencoder.
        return top != names.begin() && is_index(*(top - 1)) && names.back() != "weight" &&
               (names.end() - top > 2 || names.back() != "bias");
    }
    return is_among(*top, top_names);
}

std::span<const Preset> presets()
{
    return all_presets;
}

Selection apply_preset(const Preset& preset, const Outline& outline)
{
    const std::vector<Leaf>& leaves = outline.checkpoint().leaves;
    std::vector<bool> skipped(leaves.size());
    std::set<std::string_view> per_rank_paths;
    for (std::size_t at = 0; at < leaves.size(); ++at) {
        skipped[at] = preset.skips(leaves[at]);
        if (skipped[at] && leaves[at].rank) {
            per_rank_paths.insert(leaves[at].path);
        }
    }
    for (std::size_t at = 0; at < leaves.size(); ++at) {
        skipped[at] = skipped[at] || per_rank_paths.contains(leaves[at].path);
    }
    return Selection(outline, std::move(skipped));
}

} // namespace shardscope
