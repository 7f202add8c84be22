#include "core/model/merge_rule.hpp"

#include "core/model/box.hpp"
#include "core/model/fail.hpp"
#include "core/model/keyword.hpp"
#include "core/model/text.hpp"

namespace shardscope {

MergeRule parse_merge_rule(std::string_view text)
{
    if (keyword_of(text) == "llama") {
        return {.is_llama_preset = true};
    }
    const auto at = text.find('=');
    if (at == std::string_view::npos) {
        fail(ErrorKind::Usage, "'{}' has no '='; write it like up.weight=0 or '*norm*=replicated', or use 'llama'",
             text);
    }
    const std::string pattern(text.substr(0, at));
    const std::string setting = keyword_of(text.substr(at + 1));
    if (setting == "replicated" || setting == "per-rank") {
        return {pattern, {setting == "replicated" ? Joining::Kind::Replicated : Joining::Kind::PerRank}};
    }
    const std::int64_t dimension = parse_integer(setting).value_or(-1);
    if (dimension < 0 || std::cmp_greater_equal(dimension, max_dimensions)) {
        fail(ErrorKind::Usage, "'{}' is not a way to join; give a dimension counted from 0, replicated or per-rank",
             setting);
    }
    return {pattern, {Joining::Kind::Along, static_cast<std::size_t>(dimension)}};
}

std::string text_of(const MergeRule& rule)
{
    if (rule.is_llama_preset) {
        return "llama";
    }
    if (rule.joining.kind == Joining::Kind::Along) {
        return fmt::format("{}={}", rule.pattern, rule.joining.dimension);
    }
    return rule.pattern + (rule.joining.kind == Joining::Kind::Replicated ? "=replicated" : "=per-rank");
}

} // namespace shardscope
