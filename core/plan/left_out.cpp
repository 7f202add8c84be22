#include "core/plan/left_out.hpp"

#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"

#include <algorithm>
#include <string>
#include <unordered_map>

namespace shardscope {
namespace {

struct Subtree {
    /// The most keys that all its paths start with.
    std::string_view name;
    std::vector<std::string_view> paths;
};

bool is_key_end(std::string_view path, std::size_t at)
{
    return at == path.size() || fold_length(path, at) > 0;
}

/// Groups `paths` by the first key that ends at `from` or later.
std::vector<Subtree> branches_of(std::span<const std::string_view> paths, std::size_t from)
{
    std::vector<Subtree> branches;
    std::unordered_map<std::string_view, std::size_t> positions;
    for (const std::string_view path : paths) {
        std::size_t end = std::min(from, path.size());
        while (!is_key_end(path, end)) {
            ++end;
        }
        const auto [position, is_new] = positions.try_emplace(path.substr(0, end), branches.size());
        Subtree& branch = is_new ? branches.emplace_back(Subtree{path}) : branches[position->second];
        auto shared = static_cast<std::size_t>(std::ranges::mismatch(branch.name, path).in2 - path.begin());
        while (shared > end && !(is_key_end(path, shared) && is_key_end(branch.name, shared))) {
            --shared;
        }
        branch.name = path.substr(0, shared);
        branch.paths.push_back(path);
    }
    return branches;
}

/// "model.layers.*.mlp", if `subtree` branches into three or more numbers that all go on with the same keys.
std::string folded_name(const Subtree& subtree)
{
    const std::size_t start = subtree.name.size() + 1;
    std::vector<std::string_view> tails;
    tails.reserve(subtree.paths.size());
    for (const std::string_view path : subtree.paths) {
        const std::size_t end = path.find_first_not_of("0123456789", start);
        if (end == start || end == std::string_view::npos || !is_key_end(path, end)) {
            return {};
        }
        tails.push_back(path.substr(end));
    }
    const std::vector<Subtree> shared = branches_of(tails, 1);
    if (shared.size() > 1 || branches_of(subtree.paths, start).size() < 3) {
        return {};
    }
    return std::string(subtree.paths.front().substr(0, start)).append("*").append(shared.front().name);
}

} // namespace

Message subtrees_of(std::span<const std::string_view> paths, std::size_t most)
{
    std::vector<Subtree> subtrees = branches_of(paths, 0);
    for (auto at = subtrees.begin(); at != subtrees.end() && subtrees.size() < subtrees_in_summary;) {
        const std::vector<Subtree> below = branches_of(at->paths, at->name.size() + 1);
        if (below.size() > 1 && subtrees.size() + below.size() - 1 <= subtrees_in_summary && folded_name(*at).empty()) {
            at = subtrees.insert(subtrees.erase(at), below.begin(), below.end());
        } else {
            ++at;
        }
    }
    std::vector<Message> names;
    for (const Subtree& subtree : std::span(subtrees).first(std::min(subtrees.size(), most))) {
        const std::string folded = subtree.paths.size() > 1 ? folded_name(subtree) : "";
        const Message name = leaf_name(folded.empty() ? std::string(subtree.name) : folded);
        names.push_back(
            subtree.paths.size() == 1 ? name : say("{} in {}", count_of(subtree.paths.size(), "leaf", "leaves"), name));
    }
    return listed(names, subtrees.size());
}

std::vector<std::string_view> paths_left_out(const Plan& plan, bool of_fallbacks)
{
    std::vector<std::string_view> paths;
    for (const PlanEntry& entry : plan.entries) {
        if ((entry.verdict == Verdict::Unused || (entry.verdict == Verdict::Placeholder && entry.origin)) &&
            (entry.origin.value_or(LeafRef{}).source > 0) == of_fallbacks) {
            paths.emplace_back(entry.path);
        }
    }
    return paths;
}

void name_the_rest(Plan& plan)
{
    constexpr std::size_t subtrees_in_note = 100;
    for (const bool of_fallbacks : {false, true}) {
        const auto paths = paths_left_out(plan, of_fallbacks);
        if (branches_of(paths, 0).size() > subtrees_in_summary) {
            add_notice(plan,
                       say("left out of the {}: {}", of_fallbacks ? "fallbacks" : "source",
                           subtrees_of(paths, subtrees_in_note)),
                       Notice::Level::Note);
        }
    }
}

} // namespace shardscope
