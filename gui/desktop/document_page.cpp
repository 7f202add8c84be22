#include "gui/desktop/document_page.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/buttons.hpp"
#include "gui/desktop/node_page.hpp"
#include "gui/desktop/outline_view.hpp"
#include "gui/desktop/plain_text.hpp"
#include "gui/desktop/plan_page.hpp"

#include <QBoxLayout>
#include <QLineEdit>
#include <QShortcut>
#include <QSplitter>
#include <QTabWidget>
#include <QTimer>

namespace shardscope::desktop {

DocumentPage::DocumentPage(Document& document, QMenu* presets, QAction* copy_command)
    : document_(document), model_(new OutlineModel(document, this)), tree_(new OutlineView(*model_)),
      filter_(new QLineEdit), hint_(plain_label("hint")), summary_(new ElidedLabel("summary"))
{
    auto* splitter = new QSplitter;
    splitter->setChildrenCollapsible(false);
    splitter->setHandleWidth(8);
    splitter->addWidget(make_tree_pane(presets));
    splitter->addWidget(make_tabs());
    splitter->setSizes({5600, 4400});

    emphasize(summary_);
    connect(&document, &Document::planned, this, &DocumentPage::summarize);
    auto* footer = new QHBoxLayout;
    footer->addWidget(summary_, 1);
    footer->addWidget(button_for(copy_command));

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->addWidget(splitter, 1);
    column->addLayout(footer);
}

QWidget* DocumentPage::make_tree_pane(QMenu* presets)
{
    filter_->setObjectName("filter");
    filter_->setAccessibleName(tr("Filter"));
    filter_->setPlaceholderText(tr("Filter by name or dtype (Ctrl+F)"));
    filter_->setClearButtonEnabled(true);
    auto* pause = new QTimer(this);
    pause->setSingleShot(true);
    pause->setInterval(150);
    connect(filter_, &QLineEdit::textChanged, pause, qOverload<>(&QTimer::start));
    connect(pause, &QTimer::timeout, this, [this] { model_->set_filter(filter_->text()); });
    connect(filter_, &QLineEdit::returnPressed, this, &DocumentPage::focus_tree);
    connect(new QShortcut(QKeySequence::Cancel, this), &QShortcut::activated, filter_, &QLineEdit::clear);
    connect(model_, &QAbstractItemModel::modelReset, this, &DocumentPage::describe_filter);
    describe_filter();

    auto* preset_button = new QPushButton(tr("Presets"));
    preset_button->setMenu(presets);
    auto* tools = new QHBoxLayout;
    tools->addWidget(filter_, 1);
    tools->addWidget(preset_button);

    auto* pane = new QWidget;
    auto* column = new QVBoxLayout(pane);
    column->setContentsMargins({});
    column->addLayout(tools);
    column->addWidget(tree_, 1);
    column->addWidget(hint_);
    return pane;
}

QWidget* DocumentPage::make_tabs()
{
    auto* node = new NodePage(document_);
    connect(tree_, &OutlineView::current_node_changed, node, &NodePage::show_node);

    auto* plan = new PlanPage(document_.opened());
    connect(&document_, &Document::planned, plan, &PlanPage::show_plan);
    connect(plan, &PlanPage::path_activated, this, [this](const std::string& path) {
        tree_->reveal(document_.outline().find(path).value_or(root_node));
        focus_tree();
    });

    auto* tabs = new QTabWidget;
    tabs->addTab(node, tr("&Node"));
    tabs->addTab(plan, tr("&Plan"));
    return tabs;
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
    if (!rows.is_filtered()) {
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
    } else if (const std::size_t problems = preview->plan.problems.size(); problems != 0) {
        summary_->set_text(tr("%1 · %2: see Plan").arg(to_qt(preview->summary), to_qt(count_of(problems, "problem"))));
    } else {
        summary_->set_text(to_qt(preview->summary));
    }
}

} // namespace shardscope::desktop
