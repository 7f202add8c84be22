#pragma once

#include "core/families/config.hpp"

#include <optional>
#include <string>
#include <vector>

/// Finding a model's weights among all that a trainer saved.
namespace shardscope::families {

/// The keys that torch.compile, activation checkpointing, FSDP and DDP put into names. What the first group holds
/// stays.
inline constexpr const char* wrappers =
    R"((?:(^|/)(?:(?:module|_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.)+))"
    R"(|\b(?:_orig_mod|_checkpoint_wrapped_module|_fsdp_wrapped_module)\.)";

struct Weight {
    const Leaf* leaf = nullptr;
    /// Without wrappers and the prefix.
    std::string name;
    /// Position in the layout's rows. Absent if it has no such tensor.
    std::optional<std::size_t> row;
    NameForm::Numbers numbers;
};

struct Weights {
    ModelLayout layout;
    /// What all their paths start with, once those have no wrappers.
    std::string prefix;
    bool has_wrappers = false;
    std::vector<Weight> tensors;
};

/// Whether `path` lies in an optimizer, a scheduler or the like.
bool is_trainers_own(const std::string& path);

/// The model in `tree`, which the result points into. `from` is its layout, if that is given, and `family` that of its
/// config. Nothing if no layout fits. Throws Conflict if there are several models, or tensors beside the model's.
std::optional<Weights> find_weights(const Checkpoint& tree, const ConfigFile& config, const Family* family,
                                    const std::optional<ModelLayout>& from);

} // namespace shardscope::families
