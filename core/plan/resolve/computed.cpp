#include "core/plan/resolve/computed.hpp"

#include "core/model/fail.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/computation.hpp"
#include "core/plan/left_out.hpp"
#include "core/plan/messages.hpp"

#include <algorithm>

namespace shardscope {

namespace {

[[noreturn]] void fail_not_computed(const Checkpoint& source)
{
    fail(ErrorKind::Usage, "{} has not been computed as the recipe says; plan with what rerouted_for gives for both",
         file_name(source.location));
}

void warn_of_differences(Resolution& resolution, const Computation& computed)
{
    std::vector<std::string_view> paths;
    for (const Draft& draft : resolution.drafts) {
        if (draft.verdict == Verdict::Load && draft.origin && draft.origin->source == 0 &&
            computed.results[draft.origin->leaf].differs) {
            paths.emplace_back(draft.leaf.path);
        }
    }
    if (!paths.empty()) {
        resolution.notices.push_back(
            {Notice::Level::Warning, say("what cannot be averaged is taken from {}, and differs in the others: {}",
                                         file_name(computed.inputs.front().location), subtrees_of(paths))});
    }
}

} // namespace

std::optional<Recipe> naming_left_to_do(const Checkpoint& source, const Recipe& recipe)
{
    if (recipe.computing != (source.computed ? source.computed->asked : Computing())) {
        fail_not_computed(source);
    }
    if (!source.computed || !source.computed->naming) {
        return std::nullopt;
    }
    Recipe naming = naming_rules(recipe);
    // Marks may be added, as they are for damaged leaves.
    const Recipe& done = *source.computed->naming;
    const std::size_t marks_done = std::min(done.marks.size(), naming.marks.size());
    Recipe later{.marks = {naming.marks.begin() + static_cast<std::ptrdiff_t>(marks_done), naming.marks.end()}};
    naming.marks.resize(marks_done);
    if (naming != done) {
        fail_not_computed(source);
    }
    return later;
}

void require_wholly_computed(const Checkpoint& source)
{
    if (source.computed && !source.computed->is_complete) {
        fail_not_computed(source);
    }
}

void mark_computed(std::vector<Draft>& drafts, const Checkpoint& source)
{
    for (std::size_t i = 0; source.computed && i < drafts.size(); ++i) {
        const Computation::Result& result = source.computed->results[i];
        drafts[i].changes = result.changes;
        drafts[i].other_names = result.other_names;
        drafts[i].is_computed = result.is_computed;
        drafts[i].has_fixed_dtype = result.has_fixed_dtype;
        if (!result.conflict.empty()) {
            drafts[i].conflict(result.conflict);
        }
    }
}

void drop_strangers(std::vector<Draft>& drafts, const Checkpoint& source)
{
    if (!source.computed) {
        return;
    }
    for (Draft& draft : drafts) {
        if (draft.verdict == Verdict::Placeholder && draft.origin &&
            source.computed->results[draft.origin->leaf].is_stranger) {
            draft.leave_unused("only in an averaged checkpoint");
        }
    }
}

void account_for_computing(Resolution& resolution, const Checkpoint& source)
{
    if (!source.computed) {
        return;
    }
    const Computation& computed = *source.computed;
    if (resolution.frame.format == same_format && (!computed.config_changes.empty() || computed.naming)) {
        fail(ErrorKind::Usage,
             "{} copies a step's config and keeps its tree, but this arithmetic changes them; write the model with {}",
             option_name("to", "same"), remedy("to", "safetensors"));
    }
    warn_of_differences(resolution, computed);
    for (Draft& draft : resolution.drafts) {
        if (draft.is_computed && draft.verdict == Verdict::Load && draft.leaf.layout == draft.saved->layout) {
            draft.reason.clear(); // That its layout is "as saved" would be read as being about its values.
        }
    }
    for (const Computation::Spent& spent : computed.spent) {
        resolution.drafts.push_back({.leaf = {.path = spent.path}, .verdict = spent.verdict, .reason = spent.reason});
    }
    resolution.notices.insert(resolution.notices.begin(), computed.notices.begin(), computed.notices.end());
    for (const Message& conflict : computed.conflicts) {
        resolution.problems.push_back(problem_of(Problem::Kind::Conflict, conflict.facts().leaf, conflict));
    }
}

} // namespace shardscope
