#pragma once

#include "core/plan/recipe.hpp"

/// Rules of the form PATTERN=SETTING. The parsers throw Usage, and read what text_of writes.
namespace shardscope {

/// The two sides. A pattern spells its own `=` as %3D.
std::pair<std::string, std::string_view> split_rule(std::string_view text, std::string_view example);

/// "true" or "false".
bool parse_flag(std::string_view text);

/// Refuses a list of sizes that has a comma within a number, as far as that shows: 32,064.
void refuse_digit_groups(std::string_view sizes);

/// By NumPy's name or a short one, with or without a framework before it: "bf16", "torch.bfloat16", "jnp.float32".
std::optional<DType> typed_dtype(std::string_view text);

ShardRule parse_shard_rule(std::string_view text);
FusedRule parse_fused_rule(std::string_view text);
PlaceRule parse_place_rule(std::string_view text);
PerRankRule parse_per_rank_rule(std::string_view text);
CastRule parse_cast_rule(std::string_view text);

std::string text_of(const ShardRule& rule);
std::string text_of(const FusedRule& rule);
std::string text_of(const PlaceRule& rule);
std::string text_of(const PerRankRule& rule);
std::string text_of(const CastRule& rule);

} // namespace shardscope
