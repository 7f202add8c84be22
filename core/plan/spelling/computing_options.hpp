#pragma once

#include "core/plan/spelling/recipe_options.hpp"

/// The recipe options that ask for arithmetic. Each is a RecipeOption::apply.
namespace shardscope {

void set_dequantize(Recipe& recipe, std::string_view text);
void set_last_steps(Recipe& recipe, std::string_view text);
void set_weights(Recipe& recipe, std::string_view text);
void set_ema(Recipe& recipe, std::string_view text);
void set_quantize(Recipe& recipe, std::string_view text);

/// Their part of options_of(Recipe).
void add_options_of(const Computing& computing, std::vector<OptionValue>& values);

} // namespace shardscope
