#include "gui/desktop/planning/plan_page.hpp"

#include "core/model/text.hpp"
#include "core/view/plan/check_text.hpp"
#include "gui/desktop/base/banner.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"
#include "gui/desktop/planning/fix_bar.hpp"
#include "gui/desktop/planning/leaves_page.hpp"
#include "gui/desktop/planning/moves_page.hpp"

#include <QBoxLayout>
#include <QListWidget>
#include <QPainter>
#include <QTabWidget>

namespace shardscope::desktop {
namespace {

constexpr int most_problems = 1000;

} // namespace

/// Green after a tick and red after a cross, in whatever palette is in use when it is painted.
class VerdictLabel : public QLabel {
public:
    void show_verdict(bool passed, const QString& sentence)
    {
        passed_ = passed;
        setText((passed ? "✓ " : "✗ ") + sentence);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        if (passed_) {
            painter.setPen(*passed_ ? success_color(palette()) : alert_color(palette()));
        }
        painter.drawText(rect(), Qt::AlignLeft | Qt::AlignVCenter, text());
    }

private:
    std::optional<bool> passed_;
};

PlanPage::PlanPage(OpenCheckpointPtr opened)
    : opened_(std::move(opened)), verdict_(new VerdictLabel), summary_(plain_label("plan_summary")),
      remarks_(plain_label("plan_remarks")), fault_(new Banner("plan_problems", false)), fault_fixes_(new FixBar),
      problems_(new QListWidget), problem_fixes_(new FixBar), tabs_(new QTabWidget), moves_(new MovesPage),
      leaves_(new LeavesPage)
{
    verdict_->setObjectName("verdict");
    verdict_->setTextFormat(Qt::PlainText);
    verdict_->setText(tr("Planning…"));
    verdict_->setMinimumWidth(1);
    emphasize(verdict_, 1.1);
    remarks_->hide();
    problems_->setObjectName("problems");
    problems_->setAccessibleName(tr("Problems"));
    problems_->setWordWrap(true);
    problems_->setResizeMode(QListView::Adjust);
    problems_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    problems_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    problems_->hide();
    connect(problems_, &QListWidget::currentRowChanged, this, &PlanPage::show_problem);
    connect(problems_, &QListWidget::clicked, this, [this](const QModelIndex& index) { show_problem(index.row()); });
    connect(moves_, &MovesPage::rank_memory_changed, this, &PlanPage::rank_memory_changed);
    connect(leaves_, &LeavesPage::entry_activated, this, [this](std::size_t entry) { go_to(entry, {}); });
    connect(leaves_, &LeavesPage::placeholders_requested, this, &PlanPage::placeholders_requested);
    connect(fault_fixes_, &FixBar::chosen, this, &PlanPage::fix_chosen);
    connect(problem_fixes_, &FixBar::chosen, this, &PlanPage::fix_chosen);
    tabs_->setObjectName("plan_views");
    tabs_->setDocumentMode(true);
    tabs_->addTab(moves_, tr("&What moves"));
    tabs_->addTab(leaves_, tr("&Leaves"));

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(4);
    for (QWidget* part : std::initializer_list<QWidget*>{verdict_, fault_, fault_fixes_, problems_, problem_fixes_,
                                                         summary_, remarks_}) {
        column->addWidget(part);
    }
    column->addWidget(tabs_, 1);
    column->addStretch();
}

void PlanPage::show_plan(const PlanPreviewPtr& preview, const QString& fault, const std::vector<Fix>& fixes)
{
    fault_fixes_->show_fixes(fixes);
    fault_->set_text(fault);
    verdict_->show_verdict(preview && preview->check().passed(),
                           preview ? to_qt(verdict_of(preview->check())) : tr("There is no plan yet"));
    list_problems(preview);
    tabs_->setEnabled(preview != nullptr || moves_->isAncestorOf(focusWidget()));
    summary_->setEnabled(preview != nullptr);
    remarks_->setEnabled(preview != nullptr);
    if (!preview || preview == preview_) {
        return;
    }
    const bool is_first = !preview_;
    const bool gains_target =
        !preview->plan().recipe.like.empty() && (is_first || preview_->plan().recipe.like.empty());
    release_in_background(std::exchange(preview_, preview));
    summary_->setText(to_qt(preview->summary + " · " + preview->meshes));
    QStringList remarks;
    for (const std::string& remark : preview->remarks) {
        remarks << to_qt(remark).left(400);
    }
    if (preview->check().limits.free_disk_bytes) {
        remarks << to_qt(describe_disk(preview->check()));
    }
    remarks_->setText(remarks.join('\n'));
    remarks_->setVisible(!remarks.isEmpty());
    leaves_->show_plan(preview);
    if (gains_target) {
        show_leaves();
    }
    moves_->show_plan(preview);
    show_node(node_);
    if (is_first && !preview->file.empty()) {
        problems_->setCurrentRow(0);
    }
}

void PlanPage::list_problems(const PlanPreviewPtr& preview)
{
    const QSignalBlocker quiet(problems_);
    problems_->clear();
    const int count = preview ? static_cast<int>(preview->check().problems.size()) : 0;
    for (int i = 0; i < std::min(count, most_problems); ++i) {
        const Problem& problem = preview->check().problems[i];
        problems_->addItem(to_qt(name_of(problem.kind)) + ": " + to_qt(preview->text_of(problem)).left(600));
    }
    if (count > most_problems) {
        problems_->addItem(tr("… and %1").arg(to_qt(count_of(count - most_problems, "more problem"))));
    }
    problems_->setFixedHeight((3 * fontMetrics().lineSpacing()) + 8);
    problems_->setVisible(count > 0);
    problem_fixes_->show_fixes(preview ? fixes_for(*preview, 0) : std::vector<Fix>());
}

void PlanPage::show_problem(int row)
{
    if (row >= 0 && row < most_problems) {
        problem_fixes_->show_fixes(fixes_for(*preview_, row));
        if (const auto entry = entry_of(preview_->plan(), preview_->check().problems[row])) {
            go_to(*entry, row);
        }
    }
}

void PlanPage::go_to(std::size_t entry, std::optional<std::size_t> problem)
{
    node_ = preview_->nodes[entry];
    emit node_activated(node_);
    moves_->show_entry(preview_, entry, problem);
    tabs_->setCurrentWidget(moves_);
}

void PlanPage::show_node(NodeId node)
{
    node_ = node;
    if (preview_) {
        moves_->show_node(preview_, opened_, node);
    }
}

void PlanPage::show_details(bool shown)
{
    tabs_->setVisible(shown);
}

void PlanPage::show_leaves()
{
    tabs_->setCurrentIndex(1);
}

void PlanPage::set_rank_memory(std::optional<std::uint64_t> size_bytes)
{
    moves_->set_rank_memory(size_bytes);
}

} // namespace shardscope::desktop
