#include "gui/desktop/merge_dialog.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/banner.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>

namespace shardscope::desktop {
namespace {

constexpr int choice_column = 2;
constexpr int result_column = 3;
/// Each row has a widget, and nobody fills in more by hand.
constexpr std::size_t max_rows = 2000;

/// Scrolling through the rows must not change the one that passes under the pointer.
class ChoiceBox : public QComboBox {
protected:
    void wheelEvent(QWheelEvent* event) override { QWidget::wheelEvent(event); } // NOLINT(*-parent-virtual-call)
};

} // namespace

MergeDialog::MergeDialog(OpenCheckpointPtr opened, QWidget* parent)
    : QDialog(parent), opened_(std::move(opened)), rows_(new QTreeWidget), fault_(new Banner("merge_fault", false)),
      summary_(plain_label("merge_summary"))
{
    setWindowTitle(tr("Join ranks"));
    setAttribute(Qt::WA_DeleteOnClose);
    rows_->setHeaderLabels({tr("Name"), tr("Pieces"), tr("Join"), tr("Result")});
    rows_->setRootIsDecorated(false);
    rows_->setAlternatingRowColors(true);
    rows_->setSelectionMode(QAbstractItemView::NoSelection);
    rows_->setFocusPolicy(Qt::NoFocus);

    auto* llama = new QPushButton(tr("Use the &Llama layout"));
    llama->setObjectName("llama");
    llama->setAutoDefault(false);
    connect(llama, &QPushButton::clicked, this, [this] { adopt({{.is_llama_preset = true}}); });
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    QPushButton* join = buttons->addButton(tr("Join"), QDialogButtonBox::AcceptRole);
    join->setObjectName("join");
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this, &MergeDialog::finish);
    auto* footer = new QHBoxLayout;
    footer->addWidget(llama);
    footer->addWidget(summary_, 1);
    footer->addWidget(buttons);

    auto* column = new QVBoxLayout(this);
    column->addWidget(plain_label(
        "merge_help", tr("The files do not record how each tensor was cut, and a wrong dimension often fits "
                         "too, so choose as the model's code does. Replicated copies are compared when they "
                         "are read. No file is changed.")));
    column->addWidget(fault_);
    column->addWidget(rows_, 1);
    column->addLayout(footer);
    join->setDefault(true);
    resize(880, 540);

    llama->setEnabled(false);
    join->setEnabled(false);
    work_.start([apart = opened_->apart] { return std::make_shared<const MergeTable>(apart->checkpoint()); },
                [this, llama, join](std::shared_ptr<const MergeTable> table) {
                    if (table->rows().size() > max_rows) {
                        fault_->set_text(
                            tr("There are more than %1 kinds of name. Load a recipe with merge rules.").arg(max_rows));
                        return;
                    }
                    table_ = std::move(table);
                    add_rows();
                    adopt(opened_->merge);
                    llama->setEnabled(true);
                    join->setEnabled(true);
                },
                [this](const QString& sentence) { fault_->set_text(sentence); });
}

void MergeDialog::add_rows()
{
    for (const MergeTable::Row& row : table_->rows()) {
        const QString name = to_qt(printable(row.pattern));
        auto* item = new QTreeWidgetItem(
            rows_, {row.paths.size() > 1 ? tr("%1  (%2 names)").arg(name, QString::number(row.paths.size())) : name,
                    to_qt(row.pieces)});
        auto* box = new ChoiceBox;
        box->setObjectName("join " + name);
        box->setAccessibleName(tr("How to join %1").arg(name));
        box->setFocusPolicy(Qt::StrongFocus);
        for (const MergeTable::Choice& choice : row.choices) {
            box->addItem(to_qt(choice.name));
        }
        rows_->setItemWidget(item, choice_column, box);
        connect(box, &QComboBox::currentIndexChanged, this, &MergeDialog::show_results);
        setTabOrder(boxes_.empty() ? static_cast<QWidget*>(rows_) : boxes_.back(), box);
        boxes_.push_back(box);
    }
    for (int column = 0; column < result_column; ++column) {
        rows_->resizeColumnToContents(column);
        rows_->setColumnWidth(column, std::min(rows_->columnWidth(column) + 16, width() / 3));
    }
    show_results();
}

void MergeDialog::adopt(const std::vector<MergeRule>& rules)
{
    work_.start([table = table_, keep_alive = opened_, rules] { return table->choices_of(rules); },
                [this, rules](const std::vector<std::size_t>& choices) {
                    adopted_ = rules;
                    adopted_choices_ = choices;
                    for (std::size_t row = 0; row < choices.size(); ++row) {
                        const QSignalBlocker quiet(boxes_[row]);
                        boxes_[row]->setCurrentIndex(static_cast<int>(choices[row]));
                    }
                    show_results();
                },
                [this](const QString& sentence) { fault_->set_text(sentence); });
}

std::vector<std::size_t> MergeDialog::choices() const
{
    std::vector<std::size_t> choices(boxes_.size());
    std::ranges::transform(boxes_, choices.begin(), &QComboBox::currentIndex);
    return choices;
}

void MergeDialog::show_results()
{
    const std::vector<std::size_t> now = choices();
    for (std::size_t row = 0; row < now.size(); ++row) {
        rows_->topLevelItem(static_cast<int>(row))
            ->setText(result_column, to_qt(table_->rows()[row].choices[now[row]].result));
    }
    const auto apart = std::ranges::count(now, 0U);
    summary_->setText(apart == 0 ? tr("Every row is joined.")
                                 : tr("%1 of %2 kept apart.").arg(apart).arg(to_qt(count_of(now.size(), "row"))));
    fault_->set_text({});
}

void MergeDialog::finish()
{
    const std::vector<std::size_t> now = choices();
    emit chosen(now == adopted_choices_ ? adopted_ : table_->rules_of(now));
    accept();
}

} // namespace shardscope::desktop
