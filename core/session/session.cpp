#include "core/session/session.hpp"

#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/step_contents.hpp"
#include "core/view/wording.hpp"

#include <utility>

namespace shardscope {

namespace {

/// A recipe for the model of a step, as one that makes the same of the whole step.
Recipe for_whole_step(Recipe recipe, const Checkpoint& step)
{
    const std::string& model = step.step->members.front().key;
    recipe.root = recipe.root ? model + '/' + *recipe.root : model;
    // Beside edits, marks are kept as they were typed, and see the paths below the root.
    for (Mark& mark : changes_model(recipe) ? std::span<Mark>() : recipe.marks) {
        mark.pattern = Pattern::literal(model) + '/' + mark.pattern;
    }
    return recipe;
}

} // namespace

Session::Session(OpenCheckpointPtr opened, Face face)
    : opened_(std::move(opened)), now_{.maker = {opened_, face, opened_->plan_file},
                                       .survey = std::make_shared<const Survey>(outline(), face, opened_->model)}
{
    const Choices first = opened_->plan_file ? opened_->plan_file->choices : Choices{};
    now_.selection = std::make_shared<const Selection>(outline(), first.skipped);
    now_.settings = first.settings;
    now_.settings.merge = opened_->merge;
    now_.settings.step = opened_->is_whole_step();
}

Snapshot Session::now() const
{
    const std::scoped_lock lock(mutex_);
    return now_;
}

void Session::change(const std::function<Choices(const Snapshot&)>& choose, const std::string& field)
{
    const std::scoped_lock lock(mutex_);
    Choices chosen = choose(now_);
    chosen.settings.merge = opened_->merge;
    chosen.settings.step = opened_->is_whole_step();
    Choices present{now_.selection->skipped(), now_.settings};
    if (chosen == present) {
        return;
    }
    if (std::exchange(last_field_, field) != field || field.empty()) {
        past_.push_back(std::move(present));
    } else if (chosen == past_.back()) {
        // What was typed has been deleted again, so there is nothing to undo.
        past_.pop_back();
        last_field_.clear();
    }
    if (past_.size() > max_undo_steps) {
        past_.pop_front();
    }
    future_.clear();
    take(std::move(chosen));
}

void Session::select(const std::function<Selection(const Snapshot&)>& choose)
{
    change([&](const Snapshot& state) { return Choices{choose(state).skipped(), state.settings}; });
}

void Session::set_settings(const Recipe& settings, const std::string& field)
{
    change([&](const Snapshot& state) { return Choices{state.selection->skipped(), settings}; }, field);
}

void Session::step(std::deque<Choices>& from, std::deque<Choices>& to)
{
    const std::scoped_lock lock(mutex_);
    if (!from.empty()) {
        to.push_back({now_.selection->skipped(), now_.settings});
        Choices other = std::move(from.back());
        from.pop_back();
        last_field_.clear();
        take(std::move(other));
    }
}

void Session::take(Choices choices)
{
    now_.selection = std::make_shared<const Selection>(outline(), std::move(choices.skipped));
    now_.settings = std::move(choices.settings);
    now_.can_undo = !past_.empty();
    now_.can_redo = !future_.empty();
    ++now_.revision;
}

std::optional<Choices> Session::choices_for(const Recipe& recipe) const
{
    if (!recipe.merge.empty() && recipe.merge != opened_->merge) {
        return std::nullopt;
    }
    const bool is_for_model = opened_->is_whole_step() && !open_options_of(recipe).step;
    return choices_of(outline(), is_for_model ? for_whole_step(recipe, outline().checkpoint()) : recipe);
}

void Session::forget_plan_file()
{
    const std::scoped_lock lock(mutex_);
    now_.maker.file.reset();
}

void Session::set_survey(std::shared_ptr<const Survey> survey)
{
    const std::scoped_lock lock(mutex_);
    now_.maker.survey = survey;
    now_.survey = std::move(survey);
}

std::shared_ptr<const Survey> Session::deepen_survey(const std::function<Survey(const Survey&)>& deepen)
{
    const std::unique_lock alone(survey_mutex_, std::try_to_lock);
    if (!alone) {
        fail(ErrorKind::Conflict, "this checkpoint is already being read; wait for that, or cancel it");
    }
    auto deeper = std::make_shared<const Survey>(deepen(*now().survey));
    set_survey(deeper);
    return deeper;
}

std::shared_ptr<const OutlineRows> Session::rows(const Snapshot& state, const std::string& filter, RowOrder order)
{
    return rows_.get({state.survey, filter, order}, [&] {
        OutlineRows rows(outline(), filter);
        sort_rows(rows, outline(), *state.survey, order);
        return std::make_shared<const OutlineRows>(std::move(rows));
    });
}

} // namespace shardscope
