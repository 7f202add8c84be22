#pragma once

#include "core/plan/recipe.hpp"

#include <span>

/// A recipe as options: the one spelling that the command line, recipe files and the window's fields share.
namespace shardscope {

struct RecipeOption {
    std::string_view name;       ///< Without the dashes.
    std::string_view value_name; ///< Empty for a flag, which is set with "true".
    std::string_view help;
    bool repeatable = false;
    /// Adds the option to a recipe. Throws Usage.
    void (*apply)(Recipe& recipe, std::string_view value) = nullptr;
};

inline constexpr std::string_view merge_help = "Join per-rank files: PATTERN=DIM, PATTERN=replicated or llama";

inline constexpr std::string_view step_help = "Open all the members of a training step, each under a top key";

inline constexpr std::string_view dequantize_help =
    "Give quantised weights their real values: bfloat16, float16 or float32";

std::span<const RecipeOption> recipe_options();

/// Throws Usage, naming the option, for a bad value or an unknown name.
void apply_option(Recipe& recipe, std::string_view name, std::string_view value);

struct OptionValue {
    std::string name;
    std::string value;
};

/// Options that, applied in order to an empty recipe, give `recipe`.
std::vector<OptionValue> options_of(const Recipe& recipe);

/// The `shardscope restore`, `reshard` or `convert` line that does the same, quoted for a POSIX shell.
std::string command_line(const Recipe& recipe, std::string_view source, std::string_view destination);

} // namespace shardscope
