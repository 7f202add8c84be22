#include "gui/desktop/document/document.hpp"

#include "core/run/plan_file.hpp"
#include "core/run/recipe_file.hpp"
#include "core/view/tree/survey.hpp"
#include "gui/desktop/base/plain_text.hpp"

namespace shardscope::desktop {

class Document::Step : public QUndoCommand {
public:
    Step(Document& document, Choices before, Choices after, const QString& name, int field)
        : QUndoCommand(name), document_(document), before_(std::move(before)), after_(std::move(after)), field_(field)
    {
    }

    void undo() override { document_.restore(before_); }
    void redo() override { document_.restore(after_); }
    [[nodiscard]] int id() const override { return field_; }

    bool mergeWith(const QUndoCommand* later) override
    {
        after_ = dynamic_cast<const Step&>(*later).after_;
        setObsolete(after_.settings == before_.settings);
        return true;
    }

private:
    Document& document_;
    Choices before_;
    Choices after_;
    int field_;
};

Document::Document(OpenCheckpointPtr opened, QObject* parent)
    : QObject(parent), opened_(std::move(opened)), selection_(std::make_shared<const Selection>(outline())),
      survey_(std::make_shared<const Survey>(outline())), maker_{opened_, opened_->plan_file}
{
    if (maker_.file) {
        selection_ = std::make_shared<const Selection>(outline(), maker_.file->choices.skipped);
        settings_ = maker_.file->choices.settings;
        settings_.merge.clear();
    }
    plan();
}

Document::~Document()
{
    maker_ = {};
    release_in_background(std::move(survey_));
    release_in_background(std::move(opened_));
}

QString Document::location() const
{
    return to_qt(outline().checkpoint().location);
}

Recipe Document::recipe() const
{
    return with_marks_first(settings(), selection_->marks());
}

Recipe Document::settings() const
{
    Recipe recipe = settings_;
    recipe.merge = opened_->merge;
    return recipe;
}

void Document::select(const Selection& selection, const QString& step_name)
{
    record({selection.skipped(), settings_}, step_name);
}

void Document::apply(const Preset& preset)
{
    choosing_.start([preset, opened = opened_] { return apply_preset(preset, opened->outline); },
                    [this, name = to_qt(preset.name)](const Selection& chosen) {
                        if (chosen.skipped() == selection_->skipped()) {
                            emit noticed(tr("“%1” changes nothing here").arg(name));
                        }
                        select(chosen, name);
                    },
                    report());
}

void Document::set_survey(std::shared_ptr<const Survey> survey)
{
    release_in_background(std::exchange(survey_, std::move(survey)));
    emit survey_changed();
}

void Document::skip_damaged()
{
    const Selection chosen = survey_->without_damaged(*selection_);
    if (chosen.skipped() == selection_->skipped()) {
        emit noticed(tr("No ticked leaf is known to be damaged. Verify reads and checks them all."));
    }
    select(chosen, tr("Mark damaged as Placeholder"));
}

void Document::set_settings(Recipe recipe, int field)
{
    record({selection_->skipped(), std::move(recipe)}, tr("Change of rules"), field);
}

void Document::set_rank_memory(std::optional<std::uint64_t> size_bytes)
{
    maker_.limits.rank_memory_bytes = size_bytes;
    plan();
}

void Document::forget_plan_file()
{
    maker_.file.reset();
    plan();
}

void Document::load_recipe(const QString& file)
{
    choosing_.start(
        [opened = opened_, path = to_path(file)] { return choices_of(opened->outline, shardscope::load_recipe(path)); },
        [this, file](Choices choices) {
            if (!choices.settings.merge.empty() && choices.settings.merge != opened_->merge) {
                emit needs_joining(choices.settings.merge, file);
                return;
            }
            record(std::move(choices), tr("Load recipe"));
            emit noticed(tr("Loaded %1").arg(file));
        },
        report());
}

void Document::save_recipe(const QString& file)
{
    // Each save has a request of its own, so that a later one never drops it.
    saves_.emplace_back().start(
        [saved = recipe(), file] {
            shardscope::save_recipe(saved, to_path(file));
            return file;
        },
        [this](const QString& written) { emit noticed(tr("Saved %1").arg(written)); }, report());
}

void Document::save_plan(const Recipe& recipe, const QString& destination, const QString& file)
{
    saves_.emplace_back().start(
        [maker = maker_, recipe, destination, file] {
            shardscope::save_plan(maker.preview(recipe)->plan, to_path(destination), to_path(file));
            return tr("Saved %1. Running it will write %2").arg(file, destination);
        },
        [this](const QString& sentence) { emit noticed(sentence); }, report());
}

void Document::record(Choices choices, const QString& step_name, int field)
{
    choices.settings.merge.clear();
    if (choices.skipped != selection_->skipped() || choices.settings != settings_) {
        history_.push(new Step(*this, {selection_->skipped(), settings_}, std::move(choices), step_name, field));
    }
}

void Document::restore(const Choices& choices)
{
    selection_ = std::make_shared<const Selection>(outline(), choices.skipped);
    settings_ = choices.settings;
    emit selection_changed();
    emit settings_changed();
    plan();
}

void Document::plan()
{
    planning_.start(
        [maker = maker_, selection = selection_, settings = settings_] {
            Recipe recipe = with_marks_first(settings, selection->marks());
            recipe.merge = maker.opened->merge;
            return maker.preview(recipe);
        },
        [this](const PlanPreviewPtr& preview) { emit planned(preview, {}); },
        [this](const QString& sentence) { emit planned(nullptr, sentence); });
}

LatestRequest::Failure Document::report()
{
    return [this](const QString& sentence) { emit failed(sentence); };
}

} // namespace shardscope::desktop
