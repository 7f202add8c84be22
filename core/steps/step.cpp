#include "core/steps/step.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/staging.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace shardscope {
namespace {

constexpr std::size_t earlier_steps_compared = 8;

/// `pattern` is from the trainers' tables.
const RE2& table_pattern(std::string_view pattern)
{
    static std::mutex mutex;
    static std::map<std::string, RE2, std::less<>> known;
    const std::scoped_lock lock(mutex);
    return known.try_emplace(std::string(pattern), std::string(pattern), RE2::Latin1).first->second;
}

struct FolderNames {
    Location folder;
    std::vector<std::string> names;
    bool has_step_name = is_step_name(folder.absolute().normal());

    [[nodiscard]] bool meets(const char* condition) const
    {
        return condition != nullptr && std::ranges::all_of(split(condition, ' '), [&](std::string_view term) {
                   const bool is_negated = term.starts_with('!');
                   if (term.empty() || term == "<step>") {
                       return term.empty() || has_step_name;
                   }
                   const RE2& pattern = table_pattern(term.substr(is_negated ? 1 : 0));
                   return std::ranges::any_of(names, [&](const auto& name) { return RE2::FullMatch(name, pattern); }) !=
                          is_negated;
               });
    }

    [[nodiscard]] const Trainer* trainer() const
    {
        const auto found = std::ranges::find_if(trainers(), [&](const Trainer& each) {
            return std::ranges::any_of(each.signs, [&](const char* sign) { return meets(sign); });
        });
        return found != trainers().end() ? &*found : nullptr;
    }
};

/// The named groups of a rule's expression in one name. They point into the name.
class RuleMatch {
public:
    RuleMatch(const MemberRule& rule, const std::string& name) : pattern_(table_pattern(rule.names))
    {
        groups_.resize(pattern_.NumberOfCapturingGroups() + 1);
        matches_ = pattern_.Match(name, 0, name.size(), RE2::ANCHOR_BOTH, groups_.data(), std::ssize(groups_));
    }

    explicit operator bool() const { return matches_; }

    std::string_view operator[](const char* group) const
    {
        const auto found = pattern_.NamedCapturingGroups().find(group);
        return found == pattern_.NamedCapturingGroups().end()
                   ? std::string_view()
                   : std::string_view(groups_[found->second].data(), groups_[found->second].size());
    }

private:
    const RE2& pattern_;
    std::vector<re2::StringPiece> groups_;
    bool matches_;
};

/// `name` with "{rank}" and "{world}" for its numbers.
std::string rank_pattern_of(const std::string& name, const RuleMatch& match)
{
    std::string pattern = name;
    const bool is_world_last = match["world"].data() > match["rank"].data();
    for (const char* group : {is_world_last ? "world" : "rank", is_world_last ? "rank" : "world"}) {
        if (const std::string_view number = match[group]; !number.empty()) {
            pattern.replace(number.data() - name.data(), number.size(), fmt::format("{{{}}}", group));
        }
    }
    return pattern;
}

StepMember::Role role_by_name(std::string_view key)
{
    if (RE2::PartialMatch(std::string(key), table_pattern("(?i)optim"))) {
        return StepMember::Role::Optimizer;
    }
    return RE2::PartialMatch(std::string(key), table_pattern("(?i)model|weights|ema|consolidated|^state$|dist_ckpt"))
               ? StepMember::Role::Model
               : StepMember::Role::State;
}

/// Sorts the names of a folder by a trainer's rules.
class StepSorter {
public:
    /// What was found, which later steps should have too.
    struct Present {
        std::string label;
        bool is_marker = false;
        bool marks_the_end = false;
        bool is_guess = false;
        std::size_t ranks = 0;
    };

    StepSorter(const FolderNames& folder, const Trainer& trainer) : step_{&trainer, folder.folder}
    {
        add_folder(folder, trainer, "", "");
    }

    [[nodiscard]] const std::map<std::string, Present>& present() const { return present_; }

    /// Guesses count only from the step just before, since a run may save extra files now and then.
    void compare_with(const StepSorter& earlier, bool is_previous)
    {
        for (const auto& [key, had] : earlier.present_) {
            const auto member = std::ranges::find(step_.members, key, &StepMember::key);
            if (member != step_.members.end() && is_previous) {
                member->ranks_before = had.ranks;
            }
            if (!present_.contains(key) && (is_previous || !had.is_guess)) {
                add_absence(key, had, "which earlier steps have", nullptr);
            }
        }
    }

    Step finish() &&
    {
        std::ranges::stable_sort(step_.members, {}, &StepMember::role);
        for (Step::Member& member : step_.members) {
            std::ranges::stable_sort(member.rank_files, {}, &NumberedName::numbers);
        }
        return std::move(step_);
    }

private:
    void add_absence(const std::string& key, const Present& what, std::string_view why, const char* stand_in)
    {
        if (reported_.insert(key).second) {
            step_.absent.push_back(
                {what.is_marker ? "" : key,
                 say(what.marks_the_end ? Cause::Unfinished : Cause::Missing, "{}{} is missing, {}",
                     what.marks_the_end ? "the step is unfinished: " : "", step_.folder / what.label, why),
                 stand_in});
        }
    }

    static std::string key_of(const MemberRule& rule, std::string_view own, const std::string& above)
    {
        const std::string_view given = rule.key;
        const bool keeps_suffix = rule.kind == MemberRule::Kind::Marker;
        return above + escape_key(!own.empty() ? own : keeps_suffix ? given : given.substr(0, given.find('.')));
    }

    /// `within` ends in a slash and `above` in a dot, unless they are empty.
    void add_folder(const FolderNames& folder, const Trainer& trainer, const std::string& within,
                    const std::string& above)
    {
        std::set<const MemberRule*> used;
        for (const std::string& name : folder.names) {
            const auto find_in = [&](std::span<const MemberRule> rules) {
                const auto rule =
                    std::ranges::find_if(rules, [&](const auto& each) { return !!RuleMatch(each, name); });
                return rule != rules.end() ? &*rule : nullptr;
            };
            const MemberRule* const own = find_in(trainer.members);
            const MemberRule* const rule = own == nullptr && trainer.takes_others ? find_in(other_member_rules()) : own;
            used.insert(own);
            if (rule != nullptr && rule->key != nullptr) {
                add_entry(*rule, name, within, above, own == nullptr);
            } else if (!name.ends_with(staging_suffix)) {
                step_.companions.push_back(within + name);
            }
        }
        for (const MemberRule& rule : trainer.members) {
            if (!used.contains(&rule) && folder.meets(rule.needed_if)) {
                add_absence(key_of(rule, "", above),
                            {within + rule.key, rule.kind == MemberRule::Kind::Marker, rule.marks_the_end},
                            fmt::format("which {} saves in such a step", trainer.name), rule.stand_in);
            }
        }
    }

    void add_entry(const MemberRule& rule, const std::string& name, const std::string& within, const std::string& above,
                   bool is_guess)
    {
        const RuleMatch match(rule, name);
        std::string key = key_of(rule, match["key"], above);
        const Location path = step_.folder / (within + name);
        if (rule.kind == MemberRule::Kind::Marker) {
            step_.companions.push_back(step_.markers.emplace_back(within + name));
            // The trainers do without a lost config, as long as what is there parses.
            if (rule.needed_if != nullptr) {
                present_[key] = {within + name, true, rule.marks_the_end};
            }
            return;
        }
        if (rule.kind == MemberRule::Kind::Nested && within.empty() && is_folder(path)) {
            const FolderNames inner{path, list_folder(path)};
            const Trainer* const own = inner.trainer();
            add_folder(inner, own != nullptr ? *own : *step_.trainer, name + '/', key + '.');
            return;
        }
        const bool is_of_rank = !match["rank"].empty() || rule.rank_names[0] != nullptr;
        const std::string pattern = rule.kind == MemberRule::Kind::Together ? within
                                    : rule.rank_names[0] != nullptr         ? within + rule.rank_names[0]
                                    : is_of_rank                            ? within + rank_pattern_of(name, match)
                                                                            : within + name;
        auto member = std::ranges::find(step_.members, key, &StepMember::key);
        if (member != step_.members.end() && member->name != pattern) {
            key = above + escape_key(name); // Such as model.pt beside model.npz.
            member = step_.members.end();
        }
        if (member == step_.members.end()) {
            member = step_.members.insert(
                member, Step::Member{StepMember{key, is_guess ? role_by_name(key) : rule.role, pattern}});
            member->is_guess = is_guess;
            member->name_on_one_rank = rule.rank_names[1] != nullptr ? within + rule.rank_names[1] : "";
        }
        member->files.push_back(within + name);
        if (is_of_rank) {
            add_rank_file(*member, name, match);
        }
        // A guessed folder may hold logs or samples.
        if (!is_guess || member->role != StepMember::Role::State || name.find('.') != std::string::npos) {
            present_[key] = {member->label(), false, rule.marks_the_end, is_guess, member->rank_files.size()};
        }
    }

    static void add_rank_file(Step::Member& member, const std::string& name, const RuleMatch& match)
    {
        const std::string_view rank = match["rank"];
        member.rank_digits = std::max(member.rank_digits, rank.starts_with('0') ? rank.size() : 1);
        NumberedName file{.name = name, .numbers = {parse_integer(rank).value_or(0)}};
        file.world_size = parse_integer(match["world"]);
        if (!member.name_on_one_rank.empty() && !rank.empty()) {
            file.world_size = 2; // At least, or it would have no number.
        }
        member.rank_files.push_back(std::move(file));
    }

    Step step_;
    /// By key.
    std::map<std::string, Present> present_;
    std::set<std::string> reported_;
};

/// The nearest first. What may not be listed counts as not being there.
std::vector<FolderNames> steps_before(const Location& step)
{
    std::vector<FolderNames> earlier;
    const Location run = step.parent();
    try {
        const std::vector<NumberedName> before = names_before(step);
        for (auto i = before.size(); i-- > 0 && earlier.size() < earlier_steps_compared;) {
            if (const Location folder = run / before[i].name; !before[i].is_temporary && is_folder(folder)) {
                earlier.push_back({folder, list_folder(folder)});
            }
        }
    } catch (const Error& error) {
        if (error.message().facts().cause != Cause::Denied && error.kind() != ErrorKind::NotFound) {
            throw;
        }
    }
    return earlier;
}

} // namespace

Message Step::unfinished() const
{
    const auto found =
        std::ranges::find(absent, Cause::Unfinished, [](const Absence& each) { return each.fault.facts().cause; });
    return found != absent.end() ? found->fault : Message();
}

std::optional<Step> step_at(const Location& folder, const std::vector<std::string>& names)
{
    const FolderNames own{folder, names};
    const Trainer* const signed_by = own.trainer();
    const auto earlier = own.has_step_name ? steps_before(folder.absolute().normal()) : std::vector<FolderNames>();
    // What is left of a step may have the signs of a later row, or of none.
    const Trainer* trainer = signed_by;
    if (const Trainer* const before = earlier.empty() ? nullptr : earlier.front().trainer();
        before != nullptr && (signed_by == nullptr || signed_by == &trainers().back())) {
        trainer = before;
    }
    if (trainer == nullptr) {
        return std::nullopt;
    }
    StepSorter sorter(own, *trainer);
    if (signed_by == nullptr &&
        std::ranges::all_of(sorter.present(), [](const auto& each) { return each.second.is_guess; }) &&
        trainer != &trainers().back()) {
        return std::nullopt; // It has nothing of that trainer's, so it was saved in another way.
    }
    for (const FolderNames& before : earlier) {
        if (before.trainer() == trainer) {
            sorter.compare_with(StepSorter(before, *trainer), &before == &earlier.front());
        }
    }
    Step step = std::move(sorter).finish();
    step.is_inferred = signed_by == nullptr;
    return step;
}

std::optional<Step> step_at(const Location& location)
{
    return is_folder(location) ? step_at(location, list_folder(location)) : std::nullopt;
}

} // namespace shardscope
