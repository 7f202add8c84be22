#include "gui/desktop/planning/plan_tab.hpp"
#include "core/session/fixing.hpp"

#include "core/model/error.hpp"
#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/planning/fix_bar.hpp"
#include "gui/desktop/planning/plan_page.hpp"
#include "gui/desktop/planning/suggestion_list.hpp"

#include <QBoxLayout>
#include <QPushButton>
#include <QScopedValueRollback>

namespace shardscope::desktop {

PlanTab::PlanTab(Document& document)
    : document_(document),
      editor_(new RecipeEditor(tr("as saved (%1); try 6 or dp=3,tp=4")
                                   .arg(to_qt(printable(describe(document.outline().checkpoint().mesh)))))),
      file_note_(plain_label("plan_file")), file_bar_(make_file_bar()), page_(new PlanPage(document.opened()))
{
    auto* column = new QVBoxLayout(this);
    column->addWidget(editor_);
    column->addWidget(new SuggestionList(document));
    column->addWidget(file_bar_);
    column->addWidget(page_, 1);
    show_fields();

    connect(editor_, &RecipeEditor::edited, this, &PlanTab::take_fields);
    connect(&document, &Document::settings_changed, this, &PlanTab::show_fields);
    connect(page_, &PlanPage::placeholders_requested, editor_, &RecipeEditor::add_placeholders);
    connect(page_, &PlanPage::fix_chosen, this, &PlanTab::take_fix);
    connect(page_, &PlanPage::rank_memory_changed, &document, &Document::set_rank_memory);
    connect(&document, &Document::planned, this, [this](const PlanPreviewPtr& preview, const QString& fault) {
        release_in_background(std::exchange(preview_, preview));
        plan_fault_ = fault;
        find_fixes();
        show_plan();
    });
}

QWidget* PlanTab::make_file_bar()
{
    auto* afresh = new QPushButton(tr("Plan afresh"));
    afresh->setObjectName("plan_afresh");
    afresh->setToolTip(tr("Make a new plan from the same recipe"));
    connect(afresh, &QPushButton::clicked, &document_, &Document::forget_plan_file);
    auto* bar = new QWidget;
    auto* row = new QHBoxLayout(bar);
    row->setContentsMargins({});
    row->addWidget(file_note_, 1);
    row->addWidget(afresh);
    bar->hide();
    return bar;
}

void PlanTab::take_fields(RecipeEditor::Field field)
{
    const bool had_fault = !std::exchange(typing_fault_, {}).isEmpty();
    try {
        const QScopedValueRollback typing(is_typing_, true);
        document_.set_settings(with_reshard_fields({}, editor_->fields()),
                               field == RecipeEditor::Field::Click ? "" : std::to_string(static_cast<int>(field)));
    } catch (const Error& error) {
        typing_fault_ = to_qt(worded(error, Face::Window));
    }
    if (had_fault || !typing_fault_.isEmpty()) {
        show_plan();
    }
}

void PlanTab::show_fields()
{
    if (!is_typing_) {
        typing_fault_.clear();
        editor_->set_fields(reshard_fields(document_.settings()));
    }
}

void PlanTab::show_plan()
{
    const bool is_current = typing_fault_.isEmpty();
    const bool is_from_file = is_current && preview_ && !preview_->file.empty();
    if (is_from_file) {
        file_note_->setText(tr("This is the plan in %1, as it was saved. Any change makes a new one.")
                                .arg(to_qt(printable(preview_->file))));
    }
    file_bar_->setVisible(is_from_file);
    page_->show_plan(is_current ? preview_ : nullptr, is_current ? plan_fault_ : typing_fault_,
                     is_current ? fixes_ : std::vector<Fix>());
}

/// The document gives only the sentence of a fault, so its remedies take a second attempt.
void PlanTab::find_fixes()
{
    fixes_.clear();
    finding_.drop();
    if (plan_fault_.isEmpty()) {
        return;
    }
    finding_.start(
        [state = document_.now()] {
            return attempt_order(Face::Window, [&] { return JobOrder{.preview = state.preview({})}; }).fixes;
        },
        [this](std::vector<Fix> fixes) {
            fixes_ = std::move(fixes);
            show_plan();
        },
        [](const QString& /*shown already*/) {});
}

void PlanTab::take_fix(const Fix& fix)
{
    if (fix.kind == Fix::Kind::Show) {
        reveal_control(this, fix.option());
        return;
    }
    fixing_.start(
        [state = document_.now(), fix] {
            const Choices chosen = with_fix(state, fix);
            return std::pair(Selection(state.maker.opened->outline, chosen.skipped), chosen.settings);
        },
        [this, revision = document_.now().revision](const std::pair<Selection, Recipe>& chosen) {
            if (revision == document_.now().revision) {
                document_.select(chosen.first);
                document_.set_settings(chosen.second);
            }
        },
        [this](const QString& sentence) { emit document_.failed(sentence); });
}

} // namespace shardscope::desktop
