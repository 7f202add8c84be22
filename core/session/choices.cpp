#include "core/session/choices.hpp"

#include "core/model/error.hpp"
#include "core/view/wording.hpp"

namespace shardscope {
namespace {

std::optional<Selection> selection_of(const Outline& outline, std::span<const Mark> marks)
{
    try {
        return Selection::from_marks(outline, {marks.begin(), marks.end()});
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// The marks before the first that matches nothing in the saved tree.
std::span<const Mark> matching_start(const Outline& outline, std::span<const Mark> marks)
{
    std::size_t matching = 0;
    for (std::size_t failing = marks.size() + 1; failing - matching > 1;) {
        const std::size_t count = (matching + failing) / 2;
        (selection_of(outline, marks.first(count)) ? matching : failing) = count;
    }
    return marks.first(matching);
}

} // namespace

Choices choices_of(const Outline& outline, Recipe recipe)
{
    std::vector<Mark> ticks = recipe.marks;
    if (changes_model(recipe)) {
        ticks.resize(matching_start(outline, recipe.marks).size());
        if (Selection::from_marks(outline, ticks).marks() != ticks) {
            ticks.clear();
        }
    }
    recipe.marks.erase(recipe.marks.begin(), recipe.marks.begin() + std::ssize(ticks));
    return {Selection::from_marks(outline, ticks).skipped(), std::move(recipe)};
}

Recipe with_marks_first(Recipe settings, const std::vector<Mark>& first)
{
    settings.marks.insert(settings.marks.begin(), first.begin(), first.end());
    return settings;
}

} // namespace shardscope
