#pragma once

#include "core/model/json.hpp"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

/// The families of models and the frameworks' layouts of them, as the files in resources/ describe them.
///
/// A *role* is what a tensor does, such as "q" or "expert_gate". A family gives each role a Hugging Face name and a
/// shape, and a layout says which roles each of its own tensors holds. So any layout converts to any other.
namespace shardscope::families {

inline constexpr std::string_view hugging_face = "hf";
inline constexpr std::string_view layer_hole = "{layer}";
inline constexpr std::string_view expert_hole = "{expert}";
/// The two roles that a tied model stores as one.
inline constexpr const char* embedding_role = "embedding";
inline constexpr const char* head_role = "head";

/// A name in which the holes stand for numbers.
struct NameForm {
    struct Numbers {
        std::int64_t layer = 0;
        std::int64_t expert = 0;
    };

    std::string text;

    [[nodiscard]] bool has(std::string_view hole) const { return text.find(hole) != std::string::npos; }
    [[nodiscard]] std::string with(std::string_view layer, std::string_view expert) const;
    /// Nothing unless all of `name` has this form.
    [[nodiscard]] std::optional<Numbers> match(std::string_view name) const;
    /// The name of all layers in one tensor.
    [[nodiscard]] NameForm stacked() const;
};

/// One tensor of a layout. Where its roles have layers or experts and its name does not, those are its first axes.
struct Row {
    enum class Join : std::uint8_t {
        None,
        Fused,   ///< The roles lie end to end.
        Grouped, ///< They do so within each group of heads that shares a key and a value.
        Stacked, ///< They lie along a new first axis.
    };

    NameForm name;
    std::vector<std::string> roles;
    Join join = Join::None;
    /// Whether it may have more rows than its role, which mean nothing.
    bool is_padded = false;
    /// False for a spelling that is only read.
    bool is_written = true;
    /// The dimension that tensor parallelism cuts, not counting the axes of layers and experts.
    std::optional<std::size_t> tp;
    /// The key of the empty objects that Megatron wants beside it, one for each layer and expert.
    std::string objects;
};

struct Role {
    std::string id;
    NameForm name;
    /// Each size is a product of members of config.json: "num_attention_heads*head_dim".
    std::vector<std::string> shape;
};

struct Family {
    std::string model_type;
    std::string title;
    std::string architecture;
    /// Whether its tensors are those of another family, so that only a config tells it.
    bool needs_config = false;
    std::vector<Role> roles;
    /// Further spellings under Hugging Face's names.
    std::vector<Row> also_read;
    /// What transformers takes for the members that a config lacks.
    Json defaults;
    /// For members of the config, the only values that another layout can express.
    Json required;

    /// Null if it has no such role.
    [[nodiscard]] const Role* role(std::string_view id) const;
};

struct ModelLayout {
    std::string name;
    std::string title;
    /// The Recipe::format that it is written in.
    std::string format;
    std::vector<Row> rows;
    /// The model types that it is known to be right for. Empty for all whose roles it has.
    std::vector<std::string> model_types;
    /// Families that come with a user's file.
    std::vector<Family> own_families;
    /// The roles in which RoPE turns neighbouring rows of a head, and not its two halves.
    std::vector<std::string> interleaved;
    /// Regular expressions for the leaves that are no part of the model.
    std::vector<std::string> ignored;
    bool repeats_tied_head = false;
    /// Where it records the model's numbers: "args", "params.json" or nowhere.
    std::string settings;
    /// As Family::required, for those settings and for the config of a model that is to be written.
    Json required_settings;
    Json required;
    /// See package.hpp.
    Json package;

    [[nodiscard]] bool is_hugging_face() const { return name == hugging_face; }
};

/// With no rows, if `family` is null.
ModelLayout hugging_face_layout(const Family* family);
/// All but Hugging Face's.
std::span<const ModelLayout> built_in_layouts();
std::span<const Family> built_in_families();

/// A built-in one, or that of a file. Throws Usage.
ModelLayout layout_named(const std::string& name);

} // namespace shardscope::families
