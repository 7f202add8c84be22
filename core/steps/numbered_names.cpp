#include "core/steps/numbered_names.hpp"

#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace shardscope {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::string_view separators = "_-.= ";

/// A run of digits, with all the text on either side of it.
struct Number {
    std::int64_t value;
    std::string_view before;
    std::string_view after;

    [[nodiscard]] bool follows(std::string_view word) const
    {
        return before.substr(0, before.find_last_not_of(separators) + 1).ends_with(word);
    }
};

std::vector<Number> numbers_in(std::string_view name)
{
    std::vector<Number> numbers;
    for (std::size_t at = name.find_first_of(digits); at != std::string_view::npos;) {
        const std::size_t end = std::min(name.find_first_not_of(digits, at), name.size());
        if (const auto value = parse_integer(name.substr(at, end - at))) {
            numbers.push_back({*value, name.substr(0, at), name.substr(end)});
        }
        at = name.find_first_of(digits, end);
    }
    return numbers;
}

std::string lower_case(std::string text)
{
    std::ranges::transform(text, text.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
    return text;
}

/// What a temporary name becomes once its save is finished; any other name as it is.
std::string_view finished_name(std::string_view name)
{
    if (name.starts_with('.') && name.ends_with(staging_suffix)) {
        name.remove_prefix(1);
    }
    if (name.starts_with("tmp-checkpoint-")) {
        name.remove_prefix(std::string_view("tmp-").size());
    }
    constexpr auto endings = std::to_array<std::string_view>(
        {staging_suffix, ".tmp", "-tmp", "_tmp", "_temp", ".part", ".incomplete", ".partial_save"});
    name = name.substr(0, name.find(".orbax-checkpoint-tmp"));
    const auto* const ending = std::ranges::find_if(endings, [&](auto text) { return name.ends_with(text); });
    return ending == endings.end() ? name : name.substr(0, name.size() - ending->size());
}

bool is_rank(const Number& number)
{
    return (number.follows("rank") && !number.follows("lora_rank") && !number.follows("lora-rank")) ||
           number.before.ends_with("consolidated.") || (number.before == "model" && number.after.starts_with("-mp"));
}

bool is_world_size(const Number& number)
{
    return number.before.ends_with("-of-") || number.before.ends_with("_of_") || number.follows("world_size") ||
           number.before.ends_with("-mp");
}

bool is_bare(const Number& number)
{
    return number.before.empty() && (number.after.empty() || number.after.starts_with('.'));
}

bool is_step(const Number& number)
{
    constexpr auto words = std::to_array<std::string_view>(
        {"step", "steps", "checkpoint", "ckpt", "chkpt", "iter", "iteration", "epoch", "update", "updates"});
    return is_bare(number) || (number.before.ends_with('-') && number.after == ".index") ||
           std::ranges::any_of(words, [&](std::string_view word) { return number.follows(word); });
}

std::string without_numbers(std::string_view name)
{
    std::string family;
    for (const char c : name) {
        if (digits.find(c) == std::string_view::npos) {
            family += c;
        } else if (!family.ends_with('/')) {
            family += '/';
        }
    }
    return family;
}

bool accompanies_index(std::string_view name)
{
    return name.ends_with(".meta") || name.find(".data-") != std::string_view::npos;
}

/// Two names for one step hide another number, and `0.pt`, `1.pt`, ... may as well be ranks.
bool could_be_ranks(const Series& steps)
{
    const auto same_step = [](const NumberedName& a, const NumberedName& b) {
        return a.numbers == b.numbers && !a.is_temporary && !b.is_temporary;
    };
    const Number first = numbers_in(steps.front().name).front();
    return std::ranges::adjacent_find(steps, same_step) != steps.end() ||
           (is_bare(first) && !first.after.empty() && !steps.front().is_temporary && first.value == 0 &&
            std::cmp_equal(steps.back().numbers.front(), steps.size() - 1));
}

std::vector<Series> in_order(std::map<std::string, Series> families)
{
    std::vector<Series> all;
    for (auto& [family, series] : families) {
        std::ranges::stable_sort(series, {}, &NumberedName::numbers);
        all.push_back(std::move(series));
    }
    return all;
}

} // namespace

SortedNames sort_names(const Location& folder, const std::vector<std::string>& names)
{
    SortedNames sorted;
    std::map<std::string, Series> ranks;
    std::map<std::string, Series> steps;
    for (const std::string& name : names) {
        const std::string plain = lower_case(std::string(finished_name(name)));
        if (plain.starts_with('.') || accompanies_index(plain) || plain == "latest_train_state.pt") {
            continue;
        }
        NumberedName entry{.name = name, .is_temporary = plain.size() != name.size()};
        const std::vector<Number> numbers = numbers_in(plain);
        const auto world = std::ranges::find_if(numbers, is_world_size);
        if (const auto rank = std::ranges::find_if(numbers, is_rank); rank != numbers.end()) {
            entry.numbers = {rank->value};
            entry.world_size = world != numbers.end() ? std::optional(world->value) : std::nullopt;
            ranks[std::string(rank->before) + '/' + std::string(rank->after)].push_back(std::move(entry));
            continue;
        }
        for (const Number& number : numbers) {
            // Orbax lets a run choose any prefix for its steps.
            if (is_step(number) || (number.after.empty() && is_file(folder / name / "_CHECKPOINT_METADATA"))) {
                entry.numbers.push_back(number.value);
            }
        }
        if (!entry.numbers.empty() && plain.find("-of-") == std::string::npos) {
            steps[without_numbers(plain)].push_back(std::move(entry));
        } else if (!entry.is_temporary) {
            sorted.others.push_back(name);
        }
    }
    sorted.ranks = in_order(std::move(ranks));
    for (Series& series : in_order(std::move(steps))) {
        if (!could_be_ranks(series)) {
            sorted.steps.push_back(std::move(series));
            continue;
        }
        std::erase_if(series, [](const NumberedName& entry) { return entry.is_temporary; });
        std::ranges::transform(series, std::back_inserter(sorted.others), &NumberedName::name);
    }
    return sorted;
}

bool is_step_name(const Location& path)
{
    return !sort_names(path.parent(), {path.name()}).steps.empty();
}

bool is_rank_name(const std::string& name)
{
    const std::string plain = lower_case(name);
    return std::ranges::any_of(numbers_in(plain), is_rank);
}

std::vector<NumberedName> names_before(const Location& step)
{
    const SortedNames names = sort_names(step.parent(), list_folder(step.parent()));
    const Series* const series = series_with(names.steps, step.name());
    if (series == nullptr) {
        return {};
    }
    return {series->begin(), std::ranges::find(*series, step.name(), &NumberedName::name)};
}

const Series* series_with(const std::vector<Series>& all, const std::string& name)
{
    const auto found = std::ranges::find_if(
        all, [&](const Series& series) { return std::ranges::count(series, name, &NumberedName::name) > 0; });
    return found == all.end() ? nullptr : &*found;
}

} // namespace shardscope
