#include "core/plan/suggestions.hpp"

#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/resolve.hpp"
#include "core/plan/spelling/edit_text.hpp"
#include "core/plan/spelling/renamer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace shardscope {
namespace {

// Each round looks at a fixed number of pairs, and tries a fixed number of rules on all the names.
constexpr std::size_t most_rounds = 8;
constexpr std::size_t sampled_missing = 48;
constexpr std::size_t partners_compared = 64;
constexpr std::size_t candidates_tried = 6;
constexpr std::size_t longest_name_tokens = 96;

using Tokens = std::vector<std::string>;
using Rules = std::vector<std::string>;

/// Runs of letters, runs of digits, and single other characters.
Tokens tokens_of(std::string_view path)
{
    const auto kind = [](char c) {
        const auto byte = static_cast<unsigned char>(c);
        return std::isdigit(byte) != 0 ? 1 : std::isalpha(byte) != 0 || byte >= 0x80 ? 2 : 0;
    };
    Tokens tokens;
    for (std::size_t i = 0; i < path.size(); ++i) {
        if (i == 0 || kind(path[i]) == 0 || kind(path[i]) != kind(path[i - 1])) {
            tokens.emplace_back();
        }
        tokens.back() += path[i];
    }
    return tokens;
}

bool is_number(const std::string& token)
{
    return std::isdigit(static_cast<unsigned char>(token.front())) != 0;
}

bool is_word(const std::string& token)
{
    return std::ispunct(static_cast<unsigned char>(token.front())) == 0;
}

/// The frameworks' several words for one parameter, which tell apart names that are otherwise equally alike.
std::string_view role_of(const Tokens& name)
{
    const std::string_view last = name.empty() ? std::string_view() : name.back();
    if (last == "gamma" || last == "scale" || last == "kernel" || last == "embedding") {
        return "weight";
    }
    return last == "beta" ? "bias" : last;
}

struct Name {
    std::string path;
    std::string shape;
    std::string dtype;

    /// What a rename should leave alone: the shape and the layer numbers.
    [[nodiscard]] std::string signature() const
    {
        Tokens numbers = tokens_of(path);
        std::erase_if(numbers, [](const std::string& token) { return !is_number(token); });
        return shape + join(numbers, ",");
    }
};

Name name_parts_of(const Leaf& leaf)
{
    return {leaf.path, leaf.type ? describe(leaf.type->shape) : "value",
            leaf.type ? std::string(name_of(leaf.type->dtype)) : ""};
}

/// The positions of the words that both names have, in order, after the longest common subsequence.
std::vector<std::pair<std::size_t, std::size_t>> common_words(const Tokens& a, const Tokens& b)
{
    std::vector lengths(a.size() + 1, std::vector<int>(b.size() + 1));
    const auto same = [&](std::size_t i, std::size_t j) { return a[i] == b[j] && is_word(a[i]); };
    for (std::size_t i = 1; i <= a.size(); ++i) {
        for (std::size_t j = 1; j <= b.size(); ++j) {
            lengths[i][j] =
                same(i - 1, j - 1) ? lengths[i - 1][j - 1] + 1 : std::max(lengths[i - 1][j], lengths[i][j - 1]);
        }
    }
    std::vector<std::pair<std::size_t, std::size_t>> common;
    for (std::size_t i = a.size(), j = b.size(); i > 0 && j > 0;) {
        if (same(i - 1, j - 1)) {
            common.emplace_back(--i, --j);
        } else {
            --(lengths[i - 1][j] >= lengths[i][j - 1] ? i : j);
        }
    }
    std::ranges::reverse(common);
    return common;
}

/// One rename for each stretch in which the names differ, anchored to the start, the end, or the word before it.
Rules rules_between(const Tokens& from, const Tokens& to)
{
    auto common = common_words(from, to);
    common.emplace_back(from.size(), to.size());
    Rules rules;
    std::size_t i = 0;
    std::size_t j = 0;
    for (const auto& [next_i, next_j] : common) {
        const std::string old_text = join(std::span(from).subspan(i, next_i - i), "");
        std::string new_text = join(std::span(to).subspan(j, next_j - j), "");
        if (old_text != new_text) {
            for (auto at = new_text.find('\\'); at != std::string::npos; at = new_text.find('\\', at + 2)) {
                new_text.insert(at, "\\");
            }
            const bool has_own_word = std::ranges::any_of(std::span(from).subspan(i, next_i - i), is_word);
            const bool before_number = !has_own_word && i > 0 && next_i < from.size() && is_number(from[next_i]);
            std::pair<std::string, std::string> left{i == 0 ? "^" : "", ""};
            if (i > 0 && !has_own_word) {
                left = is_number(from[i - 1]) ? std::pair<std::string, std::string>{R"((\d))", R"(\1)"}
                                              : std::pair{from[i - 1], from[i - 1]};
            }
            const bool uses_group = before_number && left.second != R"(\1)";
            rules.push_back(fmt::format("{}{}{}={}{}{}", left.first, Renamer::quote(old_text),
                                        next_i == from.size() ? "$"
                                        : uses_group          ? R"((\d))"
                                                              : "",
                                        left.second, new_text, uses_group ? R"(\1)" : ""));
        }
        i = next_i + 1;
        j = next_j + 1;
    }
    return rules;
}

class Suggester {
public:
    explicit Suggester(const std::vector<Draft>& drafts)
    {
        for (const Draft& draft : drafts) {
            if (draft.origin && draft.origin->source == 0 && (draft.verdict != Verdict::Unused || draft.is_unwanted)) {
                saved_.push_back(name_parts_of(draft.leaf));
            }
            if (draft.verdict == Verdict::Missing ||
                (draft.origin && draft.origin->source == 0 && draft.verdict != Verdict::Unused && !draft.is_omitted)) {
                wanted_.push_back(name_parts_of(draft.leaf));
                wanted_at_.emplace(draft.leaf.path, wanted_.size() - 1);
            }
        }
    }

    std::optional<Suggestion> next()
    {
        const std::size_t before = std::ranges::count(claims(saved_), 1);
        std::optional<Suggestion> best;
        std::vector<Name> best_names;
        for (const Rules& rules : candidates()) {
            Suggestion suggestion;
            std::vector<Name> names = saved_;
            for (const std::string& rule : rules) {
                const EditTerms terms = parse_edit({Edit::Kind::Rename, rule});
                const Renamer renamer(terms.subject, terms.names.front());
                if (std::ranges::count_if(names, [&](Name& name) { return renamer.apply(name.path); }) > 0) {
                    suggestion.renames.push_back({Edit::Kind::Rename, rule});
                }
            }
            const std::size_t after = std::ranges::count(claims(names), 1);
            suggestion.matches = after - std::min(before, after);
            if (suggestion.matches > (best ? best->matches : 0)) {
                best = std::move(suggestion);
                best_names = std::move(names);
            }
        }
        saved_ = best ? std::move(best_names) : saved_;
        return best;
    }

private:
    /// For each wanted leaf, how many of `names` have its path and shape.
    [[nodiscard]] std::vector<int> claims(const std::vector<Name>& names) const
    {
        std::vector<int> counts(wanted_.size());
        for (const Name& name : names) {
            if (const auto found = wanted_at_.find(name.path); found != wanted_at_.end()) {
                counts[found->second] += wanted_[found->second].shape == name.shape ? 1 : 0;
            }
        }
        return counts;
    }

    /// The renames worth trying. A sample of the missing leaves votes, each for those that its best pairing needs.
    [[nodiscard]] std::vector<Rules> candidates() const
    {
        std::vector<const Name*> missing;
        const auto counts = claims(saved_);
        for (std::size_t i = 0; i < wanted_.size(); ++i) {
            if (counts[i] == 0) {
                missing.push_back(&wanted_[i]);
            }
        }
        std::unordered_map<std::string, std::vector<const Name*>> unused;
        for (const Name& name : missing.empty() ? std::span<const Name>{} : saved_) {
            if (!wanted_at_.contains(name.path)) {
                unused[name.signature()].push_back(&name);
            }
        }
        std::map<Rules, int> votes;
        const std::size_t samples = std::min(missing.size(), sampled_missing);
        for (std::size_t i = 0; i < samples; ++i) {
            const Name& wanted = *missing[i * missing.size() / samples];
            if (const auto rules = best_pairing(wanted, unused[wanted.signature()])) {
                ++votes[*rules];
            }
        }
        std::vector<Rules> ranked;
        std::ranges::transform(votes, std::back_inserter(ranked), [](const auto& vote) { return vote.first; });
        std::ranges::stable_sort(ranked, std::greater{}, [&](const Rules& rules) { return votes.at(rules); });
        ranked.resize(std::min(ranked.size(), candidates_tried));
        return ranked;
    }

    /// The renames that turn the most similar of `partners` into `wanted`. Nothing if none is similar, or two are
    /// equally so: a wrong pairing would load the wrong weights.
    static std::optional<Rules> best_pairing(const Name& wanted, std::span<const Name* const> partners)
    {
        const Tokens to = tokens_of(wanted.path);
        std::optional<Rules> best;
        std::tuple<std::size_t, std::ptrdiff_t, bool, bool> best_score{};
        for (const Name* partner : partners.first(std::min(partners.size(), partners_compared))) {
            const Tokens from = tokens_of(partner->path);
            if (std::max(from.size(), to.size()) > longest_name_tokens) {
                continue;
            }
            const std::tuple score{common_words(from, to).size(), -std::ssize(from), role_of(from) == role_of(to),
                                   partner->dtype == wanted.dtype};
            if (std::get<0>(score) > 0 && score >= best_score) {
                best = score > best_score ? std::optional(rules_between(from, to)) : std::nullopt;
                best_score = score;
            }
        }
        return best;
    }

    std::vector<Name> saved_;
    std::vector<Name> wanted_;
    std::unordered_map<std::string, std::size_t> wanted_at_;
};

} // namespace

std::vector<Suggestion> suggest_renames(const Plan& plan, std::span<const Checkpoint* const> sources)
{
    std::vector<Suggestion> suggestions;
    if (plan.count(Verdict::Missing) == 0) {
        return suggestions;
    }
    Suggester suggester(resolve(sources, plan.recipe).drafts);
    while (suggestions.size() < most_rounds) {
        auto suggestion = suggester.next();
        if (!suggestion) {
            break;
        }
        suggestions.push_back(*std::move(suggestion));
    }
    return suggestions;
}

Message details_of(const Suggestion& suggestion)
{
    std::vector<Message> remedies;
    remedies.reserve(suggestion.renames.size());
    for (const Edit& rename : suggestion.renames) {
        remedies.push_back(remedy("rename", rename.text));
    }
    return say("{} would match {}", listed(remedies, 0, " "), count_of(suggestion.matches, "more leaf", "more leaves"));
}

std::string describe(const Suggestion& suggestion)
{
    return details_of(suggestion).text();
}

} // namespace shardscope
