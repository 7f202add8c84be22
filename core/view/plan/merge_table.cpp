#include "core/view/plan/merge_table.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {
namespace {

constexpr std::size_t max_runs_shown = 4;

/// The pattern for `path` with a star for each key that is a number.
std::string starred(std::string_view path)
{
    std::string pattern;
    for (std::size_t start = 0, end = 0; end <= path.size(); ++end) {
        const std::size_t fold = end < path.size() ? fold_length(path, end) : 0;
        if (fold > 0 || end == path.size()) {
            const std::string_view key = path.substr(start, end - start);
            const bool is_number = !key.empty() && key.find_first_not_of("0123456789") == std::string_view::npos;
            pattern += is_number ? "*" : Pattern::literal(key);
            pattern += path.substr(end, fold);
            start = end + fold;
            end = std::max(start, end + 1) - 1;
        }
    }
    return pattern;
}

std::string merged_type_text(const Leaf& leaf, const std::optional<TensorType>& type)
{
    if (leaf.kind == LeafKind::Value) {
        return type_name(leaf.value);
    }
    return type ? describe(*type) : "unknown";
}

std::string pieces_text(const Checkpoint& checkpoint, const ranks::Pieces& pieces)
{
    std::vector<std::pair<std::string, std::size_t>> runs;
    for (const std::size_t i : pieces) {
        const std::string text = merged_type_text(checkpoint.leaves[i], checkpoint.leaves[i].type);
        if (runs.empty() || runs.back().first != text) {
            runs.emplace_back(text, 0);
        }
        ++runs.back().second;
    }
    std::vector<std::string> texts;
    for (const auto& [text, count] : std::span(runs).first(std::min(runs.size(), max_runs_shown))) {
        texts.push_back(fmt::format("{} × {}", count, text));
    }
    return join(texts, ", ") + (runs.size() > max_runs_shown ? ", …" : "");
}

std::vector<MergeTable::Choice> choices_for(const Checkpoint& checkpoint, const ranks::Pieces& pieces)
{
    const Leaf& first = checkpoint.leaves[pieces.front()];
    std::vector<MergeTable::Choice> choices{{{}, "Keep apart", "one for each rank"}};
    const auto offer = [&](const Joining& joining, std::string name) {
        try {
            choices.push_back(
                {joining, std::move(name), merged_type_text(first, ranks::joined_type(checkpoint, pieces, joining))});
            return true;
        } catch (const Error&) {
            return false;
        }
    };
    offer({Joining::Kind::Replicated}, "Replicated");
    for (std::size_t d = 0; first.type && d < first.type->shape.size(); ++d) {
        offer({Joining::Kind::Along, d}, fmt::format("Dimension {}", d));
    }
    return choices;
}

} // namespace

MergeTable::MergeTable(const Checkpoint& checkpoint)
    : checkpoint_(checkpoint), paths_(ranks::pieces_by_path(checkpoint))
{
    std::map<std::string, std::size_t> row_of;
    for (std::size_t i = 0; i < paths_.size(); ++i) {
        Row row{.pattern = starred(checkpoint.leaves[paths_[i].front()].path),
                .pieces = pieces_text(checkpoint, paths_[i]),
                .choices = choices_for(checkpoint, paths_[i])};
        std::string key = row.pattern + '\n' + row.pieces;
        for (const Choice& choice : row.choices) {
            key += choice.name + choice.result;
        }
        const auto [entry, is_new] = row_of.try_emplace(std::move(key), rows_.size());
        if (is_new) {
            rows_.push_back(std::move(row));
        }
        rows_[entry->second].paths.push_back(i);
    }
    for (Row& row : rows_) {
        if (row.paths.size() == 1) {
            row.pattern = Pattern::literal(checkpoint.leaves[paths_[row.paths.front()].front()].path);
        }
    }
}

std::vector<std::size_t> MergeTable::choices_of(std::span<const MergeRule> rules) const
{
    const std::vector<Joining> joinings = ranks::joinings_of(checkpoint_, paths_, rules);
    std::vector<std::size_t> choices;
    for (const Row& row : rows_) {
        const auto found = std::ranges::find_if(row.choices, [&](const Choice& choice) {
            return std::ranges::all_of(row.paths, [&](std::size_t i) { return joinings[i] == choice.joining; });
        });
        choices.push_back(found == row.choices.end() ? 0 : found - row.choices.begin());
    }
    return choices;
}

std::vector<MergeRule> MergeTable::rules_of(std::span<const std::size_t> choices) const
{
    std::vector<MergeRule> rules;
    std::vector<Joining> wanted(paths_.size());
    for (std::size_t r = 0; r < rows_.size(); ++r) {
        const Joining& joining = rows_[r].choices[choices[r]].joining;
        if (joining != Joining{}) {
            rules.push_back({rows_[r].pattern, joining});
        }
        for (const std::size_t i : rows_[r].paths) {
            wanted[i] = joining;
        }
    }
    // A row's pattern can reach the names of other rows, which then get rules of their own.
    const std::vector<Joining> given = ranks::joinings_of(checkpoint_, paths_, rules);
    for (std::size_t i = 0; i < paths_.size(); ++i) {
        if (given[i] != wanted[i]) {
            rules.push_back({Pattern::literal(checkpoint_.leaves[paths_[i].front()].path, true), wanted[i]});
        }
    }
    return rules;
}

} // namespace shardscope
