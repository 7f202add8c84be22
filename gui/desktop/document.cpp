#include "gui/desktop/document.hpp"

#include "core/formats/ranks/join.hpp"
#include "core/run/recipe_file.hpp"
#include "gui/desktop/plain_text.hpp"

namespace shardscope::desktop {

OpenCheckpoint::OpenCheckpoint(SourcePtr opened, std::vector<MergeRule> rules)
    : apart(std::move(opened)), merge(std::move(rules)),
      can_join(std::ranges::any_of(apart->checkpoint().leaves, [](const Leaf& leaf) { return leaf.rank.has_value(); })),
      around(whereabouts_of(apart->checkpoint().location)), source(merge.empty() ? apart : ranks::join(apart, merge)),
      outline(source->checkpoint()), rows(outline)
{
}

struct Document::Choices {
    std::vector<bool> skipped;
    Recipe settings;
};

class Document::Step : public QUndoCommand {
public:
    Step(Document& document, Choices before, Choices after, const QString& name)
        : QUndoCommand(name), document_(document), before_(std::move(before)), after_(std::move(after))
    {
    }

    void undo() override { document_.restore(before_); }
    void redo() override { document_.restore(after_); }

private:
    Document& document_;
    Choices before_;
    Choices after_;
};

Document::Document(OpenCheckpointPtr opened, QObject* parent)
    : QObject(parent), opened_(std::move(opened)), selection_(std::make_shared<const Selection>(outline()))
{
    plan();
}

Document::~Document()
{
    release_in_background(std::move(opened_));
}

QString Document::location() const
{
    return to_qt(outline().checkpoint().location);
}

Recipe Document::recipe() const
{
    Recipe recipe = settings_;
    recipe.marks = selection_->marks();
    recipe.merge = opened_->merge;
    return recipe;
}

void Document::select(const Selection& selection, const QString& step_name)
{
    record({selection.skipped(), settings_}, step_name);
}

void Document::apply(const Preset& preset)
{
    choosing_.start(
        [preset, opened = opened_, now = selection_] { return apply_preset(preset, opened->outline, *now); },
        [this, name = to_qt(preset.name)](const Selection& chosen) {
            if (chosen.skipped() == selection_->skipped()) {
                emit noticed(tr("“%1” changes nothing here").arg(name));
            }
            select(chosen, name);
        },
        report());
}

void Document::set_settings(Recipe recipe)
{
    record({selection_->skipped(), std::move(recipe)}, tr("Change of layout"));
}

void Document::load_recipe(const QString& file)
{
    choosing_.start(
        [opened = opened_, path = to_path(file)] {
            Recipe recipe = shardscope::load_recipe(path);
            return Choices{Selection::from_marks(opened->outline, recipe.marks).skipped(), std::move(recipe)};
        },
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

void Document::record(Choices choices, const QString& step_name)
{
    choices.settings.marks.clear();
    choices.settings.merge.clear();
    if (choices.skipped != selection_->skipped() || choices.settings != settings_) {
        history_.push(new Step(*this, {selection_->skipped(), settings_}, std::move(choices), step_name));
    }
}

void Document::restore(const Choices& choices)
{
    selection_ = std::make_shared<const Selection>(outline(), choices.skipped);
    settings_ = choices.settings;
    emit selection_changed();
    plan();
}

void Document::plan()
{
    planning_.start(
        [opened = opened_, selection = selection_, settings = settings_] {
            Recipe recipe = settings;
            recipe.marks = selection->marks();
            return std::make_shared<const PlanPreview>(preview_plan(opened->outline, recipe));
        },
        [this](const PlanPreviewPtr& preview) { emit planned(preview, {}); },
        [this](const QString& sentence) { emit planned(nullptr, sentence); });
}

LatestRequest::Failure Document::report()
{
    return [this](const QString& sentence) { emit failed(sentence); };
}

} // namespace shardscope::desktop
