#include "core/plan/spelling/rule_text.hpp"

#include "core/model/enum_names.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/cast.hpp"
#include "core/model/keyword.hpp"
#include "core/model/text.hpp"

#include <array>
#include <set>

namespace shardscope {
namespace {

constexpr auto policy_names = std::to_array<std::string_view>({"fail", "keep", "copy", "placeholder", "replicated"});

std::int64_t number_in(std::string_view text, std::int64_t limit, std::string_view rule, std::string_view example)
{
    const auto number = parse_integer(text);
    if (!number || *number < 0 || *number >= limit) {
        fail(ErrorKind::Usage, "'{}' has '{}' where a number from 0 to {} belongs; write it like {}", rule, text,
             limit - 1, example);
    }
    return *number;
}

} // namespace

bool parse_flag(std::string_view text)
{
    if (keyword_of(text) != "true" && keyword_of(text) != "false") {
        fail(ErrorKind::Usage, "'{}' is not true or false", text);
    }
    return keyword_of(text) == "true";
}

void refuse_digit_groups(std::string_view sizes)
{
    const auto numbers = split(sizes, ',');
    for (std::size_t i = 1; i < numbers.size(); ++i) {
        if (trim(numbers[i]).size() == 3 && numbers[i].starts_with('0')) {
            fail(ErrorKind::Usage, "'{0},{1}' would be two sizes, since a comma parts them; write {0}{1}",
                 numbers[i - 1], numbers[i]);
        }
    }
}

std::pair<std::string, std::string_view> split_rule(std::string_view text, std::string_view example)
{
    const auto at = text.find('=');
    if (at == std::string_view::npos) {
        fail(ErrorKind::Usage, "'{}' has no '='; write it like {}", text, example);
    }
    return {std::string(text.substr(0, at)), trim(text.substr(at + 1))};
}

ShardRule parse_shard_rule(std::string_view text)
{
    constexpr std::string_view example = "'*.weight=tp,-'";
    const auto [pattern, entries] = split_rule(text, example);
    ShardRule rule{pattern};
    for (const std::string_view entry : split(entries, ',')) {
        auto& axes = rule.axes.emplace_back();
        for (const std::string_view axis : trim(entry) == "-" ? std::vector<std::string_view>{} : split(entry, '+')) {
            if (axes.emplace_back(trim(axis)).empty()) {
                fail(ErrorKind::Usage, "'{}' lacks an axis name; write '-' for an uncut dimension, like {}", text,
                     example);
            }
        }
    }
    return rule;
}

std::string text_of(const ShardRule& rule)
{
    std::vector<std::string> entries;
    entries.reserve(rule.axes.size());
    for (const auto& axes : rule.axes) {
        entries.push_back(axes.empty() ? "-" : join(axes, "+"));
    }
    return fmt::format("{}={}", rule.pattern, entries.empty() ? "-" : join(entries, ","));
}

FusedRule parse_fused_rule(std::string_view text)
{
    constexpr std::string_view example = "'*qkv_proj=0:4096,1024,1024'";
    const auto [pattern, setting] = split_rule(text, example);
    const auto sides = split(setting, ':');
    if (sides.size() != 2) {
        fail(ErrorKind::Usage, "'{}' needs a dimension and the sizes of its parts; write it like {}", text, example);
    }
    FusedRule rule{pattern, static_cast<std::size_t>(number_in(sides[0], max_dimensions, text, example))};
    refuse_digit_groups(sides[1]);
    for (const std::string_view part : split(sides[1], ',')) {
        rule.parts.push_back(number_in(part, max_tensor_bytes, text, example));
    }
    return rule;
}

std::string text_of(const FusedRule& rule)
{
    return fmt::format("{}={}:{}", rule.pattern, rule.dimension, join(rule.parts, ","));
}

PlaceRule parse_place_rule(std::string_view text)
{
    constexpr std::string_view example = "'tables/user=0-3,7' or 'layers.1=pp:1'";
    const auto [pattern, setting] = split_rule(text, example);
    const auto colon = setting.find(':');
    PlaceRule rule{pattern, std::string(colon == std::string_view::npos ? "" : trim(setting.substr(0, colon)))};
    std::set<int> positions;
    for (const std::string_view item : split(setting.substr(colon + 1), ',')) {
        const auto ends = split(item, '-');
        const std::int64_t first = number_in(ends.front(), max_ranks, text, example);
        const std::int64_t last = number_in(ends.back(), max_ranks, text, example);
        if (ends.size() > 2 || last < first) {
            fail(ErrorKind::Usage, "'{}' has '{}', which is not a rising range; write it like {}", text, item, example);
        }
        for (auto position = static_cast<int>(first); position <= last; ++position) {
            positions.insert(positions.end(), position);
        }
    }
    rule.positions.assign(positions.begin(), positions.end());
    return rule;
}

std::string text_of(const PlaceRule& rule)
{
    std::vector<std::string> ranges;
    for (std::size_t first = 0, last = 0; first < rule.positions.size(); first = ++last) {
        while (last + 1 < rule.positions.size() && rule.positions[last + 1] == rule.positions[last] + 1) {
            ++last;
        }
        ranges.push_back(std::to_string(rule.positions[first]) +
                         (last > first ? fmt::format("-{}", rule.positions[last]) : ""));
    }
    return fmt::format("{}={}{}{}", rule.pattern, rule.axis, rule.axis.empty() ? "" : ":", join(ranges, ","));
}

std::optional<DType> typed_dtype(std::string_view text)
{
    constexpr auto packages =
        std::to_array<std::string_view>({"torch.", "np.", "numpy.", "jnp.", "jax.numpy.", "tf.", "ml_dtypes."});
    constexpr auto whole_names =
        std::to_array<std::pair<std::string_view, std::string_view>>({{"half", "float16"},
                                                                      {"double", "float64"},
                                                                      {"torch.float", "float32"},
                                                                      {"torch.long", "int64"},
                                                                      {"torch.int", "int32"},
                                                                      {"torch.short", "int16"}});
    constexpr auto starts = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"bf", "bfloat"}, {"fp", "float"}, {"f", "float"}, {"i", "int"}, {"u", "uint"}});
    const std::string typed = keyword_of(text);
    std::string name = typed;
    for (const std::string_view package : packages) {
        name.erase(0, typed.starts_with(package) ? package.size() : 0);
    }
    for (const auto& [alias, meant] : whole_names) {
        name = name == alias || typed == alias ? std::string(meant) : name;
    }
    auto dtype = dtype_named(name);
    for (const auto& [start, meant] : starts) {
        dtype = !dtype && name.starts_with(start) ? dtype_named(std::string(meant) + name.substr(start.size())) : dtype;
    }
    return dtype;
}

CastRule parse_cast_rule(std::string_view text)
{
    const auto [pattern, name] = split_rule(text, "'*=bfloat16'");
    const auto dtype = typed_dtype(name);
    if (!dtype || !can_cast(DType::Float32, *dtype)) {
        std::vector<std::string> names;
        for (const DType target : all_dtypes()) {
            if (can_cast(DType::Float32, target)) {
                names.emplace_back(name_of(target));
            }
        }
        fail(ErrorKind::Usage, "nothing can be cast to '{}'; use one of {}", name, join(names, ", "));
    }
    return {pattern, *dtype};
}

std::string text_of(const CastRule& rule)
{
    return fmt::format("{}={}", rule.pattern, name_of(rule.dtype));
}

PerRankRule parse_per_rank_rule(std::string_view text)
{
    using enum PerRankRule::Policy;
    constexpr std::string_view example = "'rng=copy:0'";
    const auto [pattern, setting] = split_rule(text, example);
    const auto sides = split(setting, ':');
    const auto policy = enum_named<PerRankRule::Policy>(policy_names, keyword_of(sides.front()));
    if (!policy || sides.size() > (policy == Keep || policy == Copy ? 2U : 1U)) {
        fail(ErrorKind::Usage, "'{}' is not a policy; use keep, keep:RANK, copy:RANK, placeholder, replicated or fail",
             setting);
    }
    PerRankRule rule{pattern, *policy};
    if (sides.size() == 2 || policy == Copy) {
        rule.from_rank = sides.size() == 2 ? static_cast<int>(number_in(sides[1], max_ranks, text, example)) : 0;
    }
    return rule;
}

std::string text_of(const PerRankRule& rule)
{
    return fmt::format("{}={}{}", rule.pattern, policy_names[static_cast<std::size_t>(rule.policy)],
                       rule.from_rank ? fmt::format(":{}", *rule.from_rank) : "");
}

} // namespace shardscope
