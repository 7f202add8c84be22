#include "gui/web/session.hpp"

#include "gui/web/server/http.hpp"

#include <utility>

namespace shardscope::web {

Session::Session(OpenCheckpointPtr opened)
    : maker_{std::move(opened)}, now_{.selection = std::make_shared<const Selection>(outline()),
                                      .settings = {.merge = maker_.opened->merge},
                                      .survey = std::make_shared<const Survey>(outline())}
{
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
    chosen.settings.merge = opened().merge;
    if (chosen.skipped == now_.selection->skipped() && chosen.settings == now_.settings) {
        return;
    }
    if (std::exchange(last_field_, field) != field || field.empty()) {
        past_.push_back({now_.selection->skipped(), now_.settings});
    }
    if (past_.size() > max_undo_steps) {
        past_.pop_front();
    }
    future_.clear();
    take(std::move(chosen));
}

void Session::step_back(std::deque<Choices>& from, std::deque<Choices>& to)
{
    const std::scoped_lock lock(mutex_);
    if (!from.empty()) {
        to.push_back({now_.selection->skipped(), now_.settings});
        Choices earlier = std::move(from.back());
        from.pop_back();
        last_field_.clear();
        take(std::move(earlier));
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

std::shared_ptr<const Survey> Session::survey(const std::function<Survey(const Survey&)>& deepen)
{
    const std::unique_lock alone(survey_mutex_, std::try_to_lock);
    if (!alone) {
        throw Refusal(409, "this checkpoint is already being read; wait for that, or cancel it");
    }
    auto deeper = std::make_shared<const Survey>(deepen(*now().survey));
    const std::scoped_lock lock(mutex_);
    return now_.survey = std::move(deeper);
}

std::shared_ptr<const OutlineRows> Session::rows(const Snapshot& state, const std::string& filter, RowOrder order)
{
    const std::scoped_lock lock(rows_mutex_);
    if (std::tuple key(state.survey, filter, order); key != rows_key_) {
        OutlineRows rows(outline(), filter);
        sort_rows(rows, outline(), *state.survey, order);
        rows_ = std::make_shared<const OutlineRows>(std::move(rows));
        rows_key_ = std::move(key);
    }
    return rows_;
}

PlanPreviewPtr Session::preview(const Recipe& recipe, const CheckLimits& limits)
{
    const std::scoped_lock lock(preview_mutex_);
    if (!preview_ || previewed_ != recipe || preview_->check.limits.rank_memory_bytes != limits.rank_memory_bytes ||
        preview_->check.limits.free_disk_bytes != limits.free_disk_bytes) {
        PlanMaker maker = maker_;
        maker.limits = limits;
        preview_ = maker.preview(recipe);
        previewed_ = recipe;
    }
    return preview_;
}

std::int64_t Session::remember(std::shared_ptr<const ValueGrid> grid)
{
    constexpr std::size_t most_kept = 3;
    const std::scoped_lock lock(mutex_);
    const std::int64_t number = grids_.empty() ? 0 : grids_.rbegin()->first + 1;
    grids_.emplace(number, std::move(grid));
    if (grids_.size() > most_kept) {
        grids_.erase(grids_.begin());
    }
    return number;
}

std::shared_ptr<const ValueGrid> Session::grid(std::int64_t number) const
{
    const std::scoped_lock lock(mutex_);
    const auto found = grids_.find(number);
    return found != grids_.end() ? found->second : nullptr;
}

} // namespace shardscope::web
