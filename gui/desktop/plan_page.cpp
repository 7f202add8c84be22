#include "gui/desktop/plan_page.hpp"

#include "gui/desktop/banner.hpp"
#include "gui/desktop/plain_text.hpp"
#include "gui/desktop/plan_model.hpp"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTableView>

namespace shardscope::desktop {
namespace {

QTableView* make_table(PlanModel* model)
{
    auto* table = new QTableView;
    table->setAccessibleName(PlanPage::tr("Verdict of each leaf"));
    table->setModel(model);
    table->setShowGrid(false);
    table->setWordWrap(false);
    table->setTabKeyNavigation(false);
    table->setTextElideMode(Qt::ElideMiddle);
    table->setSelectionBehavior(QAbstractItemView::SelectRows);
    table->setSelectionMode(QAbstractItemView::SingleSelection);
    const QFontMetrics metrics = table->fontMetrics();
    table->verticalHeader()->hide();
    table->verticalHeader()->setDefaultSectionSize(metrics.height() + 8);
    QHeaderView* header = table->horizontalHeader();
    header->setHighlightSections(false);
    header->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    header->setSectionResizeMode(PlanModel::PathColumn, QHeaderView::Stretch);
    header->resizeSection(PlanModel::VerdictColumn, metrics.horizontalAdvance("placeholder") + 14);
    header->resizeSection(PlanModel::LayoutColumn, metrics.horizontalAdvance("replicated → ranks,-") + 14);
    header->resizeSection(PlanModel::ReadColumn, metrics.horizontalAdvance("100.0 MiB") + 14);
    return table;
}

void append(QStringList& lines, const std::vector<std::string>& sentences)
{
    for (const std::string& sentence : sentences) {
        lines << to_qt(sentence);
    }
}

} // namespace

PlanPage::PlanPage(OpenCheckpointPtr opened)
    : summary_(plain_label("plan_summary", tr("Planning…"))), remarks_(plain_label("plan_remarks")),
      problems_(new Banner("plan_problems", false)), model_(new PlanModel(std::move(opened), this))
{
    emphasize(summary_);
    QTableView* table = make_table(model_);
    connect(table, &QTableView::activated, this,
            [this](const QModelIndex& index) { emit path_activated(model_->entry(index).path); });
    auto* column = new QVBoxLayout(this);
    column->addWidget(summary_);
    column->addWidget(remarks_);
    column->addWidget(problems_);
    column->addWidget(table, 1);
}

void PlanPage::show_plan(const PlanPreviewPtr& preview, const QString& fault)
{
    QStringList problems;
    QStringList remarks;
    if (!fault.isEmpty()) {
        problems << fault;
    }
    if (preview) {
        append(problems, preview->problems);
        remarks << to_qt(preview->meshes);
        append(remarks, preview->warnings);
    }
    summary_->setText(preview ? to_qt(preview->summary) : tr("No plan yet"));
    remarks_->setText(remarks.join('\n'));
    problems_->set_text(problems.join('\n'));
    model_->set_preview(preview);
}

} // namespace shardscope::desktop
