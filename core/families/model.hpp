#pragma once

#include "core/families/weights.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

/// What model a checkpoint holds.
namespace shardscope::families {

struct Model {
    Weights weights;
    /// Absent for Hugging Face's names with no config, or with that of a family that has no file.
    std::optional<Family> family;
    /// As numbers_of gives them. Whatever nothing records is absent.
    Json numbers;
    ConfigFile config;
    /// Where the numbers come from, in a sentence. Empty if only the shapes give any.
    Message origin;
    std::vector<Notice> notices;

    /// The sizes of the axes of layers and experts that the row's tensor starts with. These need a family.
    [[nodiscard]] std::vector<const char*> leading_axes(const Row& row) const;
    /// Nothing if one of its numbers is unknown.
    [[nodiscard]] std::optional<Shape> shape_of(const Role& role) const;
    [[nodiscard]] bool is_tied() const { return numbers.value(tied_key, Json()) == true; }
    /// That of Family::role, which must have it.
    [[nodiscard]] const Role& role(const std::string& id) const;
};

struct ModelHints {
    /// Recipe::config, and the layout of Recipe::from_layout.
    std::string config;
    std::optional<ModelLayout> from;
    /// Those of a user's layout.
    std::vector<Family> families;
    /// Whether rules have changed shapes or left tensors out, so that the config no longer says how many words or
    /// layers there are.
    bool is_resized = false;
    bool is_partial = false;
};

/// The model in `tree`, which is `source` or what a recipe has made of it, and which the result points into. Reads the
/// small files beside `source`. Nothing if no layout fits. Throws Conflict where numbers and shapes disagree.
std::optional<Model> recognise(const Checkpoint& tree, const Checkpoint& source, const ModelHints& hints = {});

/// Throws Conflict for a tensor that the model's family has no role for, or for one that it lacks.
void require_whole(const Model& model, const Checkpoint& source);

} // namespace shardscope::families
