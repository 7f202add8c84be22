#include "gui/desktop/document_page.hpp"

#include "core/model/text.hpp"
#include "core/state/id_table_leaves.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/compare/compare_page.hpp"
#include "gui/desktop/overview/overview_page.hpp"
#include "gui/desktop/planning/plan_page.hpp"
#include "gui/desktop/planning/plan_tab.hpp"
#include "gui/desktop/tensor/values_tab.hpp"
#include "gui/desktop/tree/id_tables_page.hpp"
#include "gui/desktop/tree/node_page.hpp"
#include "gui/desktop/tree/outline_view.hpp"

#include <QBoxLayout>
#include <QLineEdit>
#include <QShortcut>
#include <QSpinBox>
#include <QSplitter>
#include <QTabWidget>
#include <QTimer>

namespace shardscope::desktop {

DocumentPage::DocumentPage(Document& document, const Commands& commands)
    : document_(document), model_(new OutlineModel(document, this)), tree_(new OutlineView(*model_)),
      filter_(new QLineEdit), hint_(plain_label("hint")), summary_(new ElidedLabel("summary")),
      survey_bar_(new SurveyBar(document, commands.skip_damaged))
{
    auto* splitter = new QSplitter;
    splitter->setChildrenCollapsible(false);
    splitter->setHandleWidth(8);
    splitter->addWidget(make_tree_pane(commands));
    splitter->addWidget(make_tabs());
    splitter->setSizes({4450, 5550}); // The tree has about 560 px of 1,280, whichever tab is on show.

    connect(survey_bar_, &SurveyBar::node_activated, this, &DocumentPage::go_to);
    emphasize(summary_);
    connect(&document, &Document::planned, this, &DocumentPage::summarize);
    auto* footer = new QHBoxLayout;
    footer->addWidget(summary_, 1);
    footer->addWidget(button_for(commands.copy_command));
    footer->addWidget(button_for(commands.copy_python));

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->addWidget(splitter, 1);
    column->addWidget(survey_bar_);
    column->addLayout(footer);
}

QWidget* DocumentPage::make_tree_pane(const Commands& commands)
{
    filter_->setObjectName("filter");
    filter_->setAccessibleName(tr("Filter"));
    filter_->setPlaceholderText(tr("Filter (Ctrl+F)"));
    filter_->setToolTip(tr("Words from a path, a pattern such as layers.*.bias$, or a dtype"));
    filter_->setClearButtonEnabled(true);
    auto* pause = new QTimer(this);
    pause->setSingleShot(true);
    pause->setInterval(150);
    connect(filter_, &QLineEdit::textChanged, pause, qOverload<>(&QTimer::start));
    connect(pause, &QTimer::timeout, this, [this] { model_->set_filter(filter_->text()); });
    connect(filter_, &QLineEdit::returnPressed, this, &DocumentPage::focus_tree);
    connect(new QShortcut(QKeySequence::Cancel, this), &QShortcut::activated, filter_, &QLineEdit::clear);
    connect(model_, &OutlineModel::rows_chosen, this, &DocumentPage::describe_filter);
    describe_filter();

    auto* preset_button = new QPushButton(tr("Presets"));
    preset_button->setMenu(commands.presets);
    auto* tools = new QHBoxLayout;
    tools->addWidget(filter_, 1);
    tools->addWidget(make_rank_picker());
    tools->addWidget(preset_button);
    for (QPushButton* button : {button_for(commands.scan), button_for(commands.verify)}) {
        button->setFixedWidth(fontMetrics().horizontalAdvance(button->text()) + 20);
        tools->addWidget(button);
    }

    auto* pane = new QWidget;
    auto* column = new QVBoxLayout(pane);
    column->setContentsMargins({});
    column->addLayout(tools);
    column->addWidget(tree_, 1);
    column->addWidget(hint_);
    return pane;
}

QWidget* DocumentPage::make_rank_picker()
{
    rank_ = new QSpinBox;
    rank_->setObjectName("view_as_rank");
    rank_->setAccessibleName(tr("View as rank"));
    rank_->setToolTip(tr("View the tree as one rank of the new mesh sees it"));
    rank_->setRange(-1, -1);
    rank_->setPrefix(tr("As rank "));
    rank_->setSpecialValueText(tr("All ranks"));
    rank_->setFixedWidth(fontMetrics().horizontalAdvance(tr("As rank 00000")) + 26);
    connect(rank_, &QSpinBox::valueChanged, this, [this](int rank) { model_->view_as(rank, preview_); });
    connect(&document_, &Document::planned, this, [this](const PlanPreviewPtr& preview) {
        if (preview) {
            release_in_background(std::exchange(preview_, preview));
            rank_->setMaximum(preview->plan().target.mesh.ranks() - 1);
            model_->view_as(rank_->value(), preview);
        }
    });
    return rank_;
}

QTabWidget* DocumentPage::make_tabs()
{
    auto* node = new NodePage(document_);
    connect(tree_, &OutlineView::current_node_changed, node, &NodePage::show_node);
    connect(node, &NodePage::node_activated, this, &DocumentPage::go_to);

    auto* values = new ValuesTab(document_);
    connect(tree_, &OutlineView::current_node_changed, values, &ValuesTab::show_node);

    auto* plan = new PlanTab(document_);
    connect(tree_, &OutlineView::current_node_changed, plan->page(), &PlanPage::show_node);
    connect(plan->page(), &PlanPage::node_activated, tree_, &OutlineView::reveal);

    auto* compare = new ComparePage(document_);
    auto* overview = new OverviewPage(document_);
    connect(tree_, &OutlineView::current_node_changed, overview,
            [this, overview] { overview->follow_nodes(tree_->current_nodes()); });
    connect(compare, &ComparePage::compared, overview, &OverviewPage::show_comparison);
    connect(overview, &OverviewPage::node_activated, this, &DocumentPage::go_to);
    connect(overview, &OverviewPage::step_requested, this, &DocumentPage::step_requested);

    auto* tabs = new QTabWidget;
    connect(overview, &OverviewPage::needed, this, [this, tabs, plan, compare](LayerMap::Need need) {
        if (need == LayerMap::Need::Scan) {
            start(SurveyBar::Task::Scan);
        } else {
            tabs->setCurrentIndex(need == LayerMap::Need::Plan ? tabs->indexOf(plan) : tabs->indexOf(compare));
        }
    });
    tabs->addTab(overview, tr("&Overview"));
    tabs->addTab(node, tr("&Node"));
    tabs->addTab(values, tr("V&alues"));
    tabs->addTab(plan, tr("&Plan"));
    tabs->addTab(compare, tr("&Compare"));
    if (!find_id_tables(document_.outline().checkpoint()).empty()) {
        tabs->addTab(new IdTablesPage(document_.opened()), tr("&Id tables"));
    }
    tabs->setCurrentIndex(document_.opened()->plan_file ? tabs->indexOf(plan) : 0);
    return tabs;
}

void DocumentPage::go_to(NodeId node)
{
    if (node == root_node || model_->rows().shows(node) || filter_->text().isEmpty()) {
        tree_->reveal(node);
        return;
    }
    filter_->clear();
    connect(model_, &OutlineModel::rows_chosen, tree_, [this, node] { tree_->reveal(node); }, Qt::SingleShotConnection);
}

void DocumentPage::focus_filter()
{
    filter_->setFocus();
    filter_->selectAll();
}

void DocumentPage::focus_tree()
{
    tree_->setFocus();
}

void DocumentPage::describe_filter()
{
    const OutlineRows& rows = model_->rows();
    if (!model_->rank_summary().isEmpty()) {
        hint_->setText(model_->rank_summary());
    } else if (!rows.is_filtered()) {
        hint_->setText(tr("Ticked rows are restored. Untick one, by click or Space, to leave a Placeholder."));
    } else if (rows.shown_leaves() == 0) {
        hint_->setText(tr("No leaf matches the filter."));
    } else {
        hint_->setText(tr("The filter shows %1. Ticking a folder changes only those.")
                           .arg(to_qt(count_of(rows.shown_leaves(), "leaf", "leaves"))));
    }
}

void DocumentPage::summarize(const PlanPreviewPtr& preview, const QString& fault)
{
    if (!preview) {
        summary_->set_text(fault);
    } else if (const std::size_t problems = preview->check().problems.size(); problems != 0) {
        summary_->set_text(tr("%1 · %2: see Plan").arg(to_qt(preview->summary), to_qt(count_of(problems, "problem"))));
    } else {
        summary_->set_text(to_qt(preview->summary));
    }
}

} // namespace shardscope::desktop
