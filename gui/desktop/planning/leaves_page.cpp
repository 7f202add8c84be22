#include "gui/desktop/planning/leaves_page.hpp"

#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/list_table.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/planning/plan_model.hpp"

#include <QBoxLayout>
#include <QButtonGroup>
#include <QTableView>
#include <QToolButton>

#include <algorithm>
#include <array>
#include <cstddef>

namespace shardscope::desktop {
namespace {

constexpr auto filters =
    std::to_array<std::optional<Verdict>>({std::nullopt, Verdict::Load, Verdict::Placeholder, Verdict::Missing,
                                           Verdict::Unused, Verdict::Conflict, Verdict::Consumed});

QString filter_name(std::optional<Verdict> filter)
{
    return filter ? to_qt(name_of(*filter)) : QString("all");
}

} // namespace

LeavesPage::LeavesPage()
    : model_(new PlanModel(this)), table_(new QTableView), filters_(new QButtonGroup(this)),
      make_placeholder_(new QAction(tr("Make Placeholder"), this))
{
    set_up_table();
    auto* tools = new QHBoxLayout;
    tools->setSpacing(2);
    for (const auto& filter : filters) {
        auto* button = new QToolButton;
        button->setObjectName("show_" + filter_name(filter));
        button->setText(filter_name(filter));
        button->setCheckable(true);
        button->setChecked(!filter);
        button->setAutoRaise(true);
        button->setMinimumWidth(1); // Or else the row of them would push the tree aside.
        filters_->addButton(button, tools->count());
        tools->addWidget(button);
    }
    connect(filters_, &QButtonGroup::idClicked, this, [this](int id) {
        model_->set_filter(filters.at(id));
        fit_columns(*table_);
    });

    make_placeholder_->setObjectName("make_placeholder");
    make_placeholder_->setEnabled(false);
    connect(make_placeholder_, &QAction::triggered, this,
            [this] { emit placeholders_requested(selected_missing_paths()); });
    const auto follow_selection = [this] { make_placeholder_->setEnabled(!selected_missing_paths().empty()); };
    connect(table_->selectionModel(), &QItemSelectionModel::selectionChanged, this, follow_selection);
    connect(model_, &PlanModel::modelReset, this, follow_selection);
    connect(model_, &PlanModel::dataChanged, this, follow_selection);
    table_->addAction(make_placeholder_);
    table_->setContextMenuPolicy(Qt::ActionsContextMenu);
    QPushButton* button = button_for(make_placeholder_);
    button->setAutoDefault(false);
    button->setToolTip(tr("Leave the selected missing leaves without a value, on purpose"));
    tools->addStretch();
    tools->addWidget(button);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins(0, 4, 0, 0);
    column->setSpacing(4);
    column->addLayout(tools);
    column->addWidget(table_, 1);
}

void LeavesPage::set_up_table()
{
    table_->setObjectName("leaves");
    table_->setAccessibleName(tr("Verdict of each leaf"));
    table_->setModel(model_);
    set_up_as_list(*table_);
    table_->setSelectionMode(QAbstractItemView::ExtendedSelection);
    lead_with(*table_, {PlanModel::PathColumn, PlanModel::VerdictColumn, PlanModel::ReadColumn, PlanModel::ReasonColumn,
                        PlanModel::LayoutColumn});
    connect(table_, &QTableView::activated, this,
            [this](const QModelIndex& index) { emit entry_activated(model_->position(index)); });
}

void LeavesPage::show_plan(const PlanPreviewPtr& preview)
{
    model_->set_preview(preview);
    const Plan& plan = preview->plan();
    for (QAbstractButton* button : filters_->buttons()) {
        const auto& filter = filters.at(filters_->id(button));
        const std::size_t count = filter ? plan.count(*filter) : plan.entries.size();
        button->setText(QString("%1 (%L2)").arg(filter_name(filter)).arg(count));
        button->setVisible(!filter || count > 0 || button->isChecked());
    }
    table_->setColumnHidden(PlanModel::LayoutColumn,
                            plan.target.mesh.ranks() == 1 && preview->traffic.saved.ranks() == 1);
    fit_columns(*table_);
}

std::vector<std::string> LeavesPage::selected_missing_paths() const
{
    std::vector<std::string> paths;
    for (const QItemSelectionRange& range : table_->selectionModel()->selection()) {
        for (int row = range.top(); range.isValid() && row <= range.bottom(); ++row) {
            if (const PlanEntry& entry = model_->entry(model_->index(row, 0)); entry.verdict == Verdict::Missing) {
                paths.push_back(entry.path);
            }
        }
    }
    return paths;
}

} // namespace shardscope::desktop
