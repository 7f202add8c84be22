#include "gui/desktop/document/document.hpp"

#include "core/run/plan_file.hpp"
#include "core/run/recipe_file.hpp"
#include "gui/desktop/base/plain_text.hpp"

namespace shardscope::desktop {

Document::Document(OpenCheckpointPtr opened, QObject* parent)
    : QObject(parent), session_(std::make_shared<Session>(std::move(opened), Face::Window)), now_(session_->now())
{
    plan();
}

Document::~Document()
{
    now_ = {};
    release_in_background(std::move(session_));
}

QString Document::location() const
{
    return to_qt(outline().checkpoint().location);
}

void Document::select(const Selection& selection)
{
    session_->select([&](const Snapshot&) { return selection; });
    follow();
}

void Document::set_settings(const Recipe& settings, const std::string& field)
{
    session_->set_settings(settings, field);
    follow();
}

void Document::undo()
{
    session_->undo();
    follow();
}

void Document::redo()
{
    session_->redo();
    follow();
}

void Document::set_survey(std::shared_ptr<const Survey> survey)
{
    const bool has_other_damage = survey->found_damage() != now_.survey->found_damage();
    release_in_background(now_.survey);
    session_->set_survey(std::move(survey));
    follow();
    emit survey_changed();
    if (has_other_damage) {
        plan();
    }
}

void Document::forget_plan_file()
{
    session_->forget_plan_file();
    follow();
    plan();
}

void Document::apply(const Preset& preset)
{
    choosing_.start([preset, held = opened()] { return apply_preset(preset, held->outline); },
                    [this, name = to_qt(preset.name)](const Selection& chosen) {
                        if (chosen.skipped() == selection().skipped()) {
                            emit noticed(tr("“%1” changes nothing here").arg(name));
                        }
                        select(chosen);
                    },
                    report());
}

void Document::act(const std::vector<NodeId>& nodes, const NodeAction& action, const QString& new_name)
{
    choosing_.start([state = now_, nodes, action,
                     name = new_name.toStdString()] { return after_action(state, nodes, action, name); },
                    [this, nodes, action, new_name, revision = now_.revision](const Choices& chosen) {
                        if (now_.revision != revision) {
                            // It would undo what was chosen meanwhile.
                            act(nodes, action, new_name);
                            return;
                        }
                        session_->change([&](const Snapshot&) { return chosen; });
                        follow();
                    },
                    report());
}

void Document::skip_damaged()
{
    const Selection chosen = survey()->without_damaged(selection());
    if (chosen.skipped() == selection().skipped()) {
        emit noticed(tr("No ticked leaf is known to be damaged. Verify reads and checks them all."));
    }
    select(chosen);
}

void Document::set_rank_memory(std::optional<std::uint64_t> size_bytes)
{
    limits_.rank_memory_bytes = size_bytes;
    plan();
}

void Document::load_recipe(const QString& file)
{
    choosing_.start(
        [session = session_, path = to_path(file)] {
            const Recipe loaded = shardscope::load_recipe(path);
            return std::pair(session->choices_for(loaded), loaded.merge);
        },
        [this, file](const std::pair<std::optional<Choices>, std::vector<MergeRule>>& loaded) {
            if (!loaded.first) {
                emit needs_joining(loaded.second, file);
                return;
            }
            session_->change([&](const Snapshot&) { return *loaded.first; });
            follow();
            emit noticed(tr("Loaded %1").arg(file));
        },
        report());
}

void Document::save_plan(const Recipe& recipe, const QString& destination, const QString& file)
{
    // Each save has a request of its own, so that a later one never drops it.
    saves_.emplace_back().start(
        [maker = now_.maker, recipe, destination, file] {
            shardscope::save_plan(maker.preview(recipe)->plan(), to_path(destination), to_path(file));
            return tr("Saved %1. Running it will write %2").arg(file, destination);
        },
        [this](const QString& sentence) { emit noticed(sentence); }, report());
}

void Document::follow()
{
    const std::int64_t shown = now_.revision;
    now_ = session_->now();
    if (now_.revision != shown) {
        emit selection_changed();
        emit settings_changed();
        plan();
    }
}

void Document::plan()
{
    planning_.start(
        [state = now_, limits = limits_] {
            const PlanPreviewPtr preview = state.preview(limits);
            return std::pair(
                preview, std::make_shared<const RuleSkips>(state.maker.opened->outline, *state.selection, *preview));
        },
        [this](const std::pair<PlanPreviewPtr, std::shared_ptr<const RuleSkips>>& made) {
            take_skips(made.second);
            emit planned(made.first, {});
        },
        [this](const QString& sentence) {
            take_skips(std::make_shared<const RuleSkips>());
            emit planned(nullptr, sentence);
        });
}

void Document::take_skips(std::shared_ptr<const RuleSkips> skips)
{
    if (*skips != *skips_) {
        skips_ = std::move(skips);
        emit skips_changed();
    }
}

LatestRequest::Failure Document::report()
{
    return [this](const QString& sentence) { emit failed(sentence); };
}

} // namespace shardscope::desktop
