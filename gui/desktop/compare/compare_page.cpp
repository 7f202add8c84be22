#include "gui/desktop/compare/compare_page.hpp"

#include "core/formats/open.hpp"
#include "core/inspect/comparison.hpp"
#include "core/storage/address_text.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/list_table.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/tensor/values_view.hpp"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>
#include <QSplitter>
#include <QTableView>

#include <algorithm>

namespace shardscope::desktop {

ComparePage::ComparePage(Document& document)
    : document_(document), other_(new QLineEdit), absolute_(new QLineEdit), relative_(new QLineEdit),
      structure_(new QCheckBox(tr("Structure only"))), planned_(new QCheckBox(tr("Apply the plan first"))),
      stored_(new QCheckBox(tr("Stored codes"))), start_(new QPushButton(tr("Compare"))),
      verdict_(plain_label("diff_verdict", tr("Choose another checkpoint, of any format and sharding, to see what "
                                              "was added, removed or changed."))),
      ranking_(new QComboBox), model_(new DiffModel(this)), table_(new QTableView),
      caption_(new ElidedLabel("diff_caption")), values_(new ValuesView), results_(new QSplitter(Qt::Vertical))
{
    set_up_table();
    auto* picture = new QWidget;
    auto* picture_column = new QVBoxLayout(picture);
    picture_column->setContentsMargins({});
    picture_column->setSpacing(2);
    picture_column->addWidget(caption_);
    picture_column->addWidget(values_, 1);
    results_->setChildrenCollapsible(false);
    results_->addWidget(table_);
    results_->addWidget(picture);
    results_->setSizes({3500, 6500});
    QSizePolicy keeps_room = results_->sizePolicy();
    keeps_room.setRetainSizeWhenHidden(true);
    results_->setSizePolicy(keeps_room);

    auto* column = new QVBoxLayout(this);
    column->addLayout(make_other_row());
    column->addLayout(make_option_row());
    auto* outcome = new QHBoxLayout;
    outcome->addWidget(verdict_, 1);
    outcome->addWidget(ranking_);
    column->addLayout(outcome);
    column->addWidget(results_, 1);
    results_->hide();

    connect(&ticker_, &QTimer::timeout, this,
            [this] { verdict_->setText(tr("Comparing… %1%").arg(percent_->load())); });
    connect(start_, &QPushButton::clicked, this,
            [this] { ticker_.isActive() ? finish(nullptr, tr("Cancelled.")) : compare(); });
}

ComparePage::~ComparePage()
{
    stop_.request_stop();
}

QLayout* ComparePage::make_other_row()
{
    other_->setObjectName("compare_with");
    other_->setPlaceholderText(tr("The other checkpoint's file, folder or address"));
    start_->setObjectName("compare");
    connect(other_, &QLineEdit::returnPressed, this, &ComparePage::compare);
    auto* label = new QLabel(tr("&With"));
    label->setBuddy(other_);
    auto* row = new QHBoxLayout;
    row->addWidget(label);
    row->addWidget(other_, 1);
    for (const Choose what : {Choose::File, Choose::Folder}) {
        auto* button = new QPushButton(what == Choose::File ? tr("File…") : tr("Folder…"));
        row->addWidget(button);
        connect(button, &QPushButton::clicked, this, [this, what] {
            choose_path(this, what, tr("Compare with"), [this](const QString& path) {
                other_->setText(path);
                compare();
            });
        });
    }
    row->addWidget(start_);
    return row;
}

QLayout* ComparePage::make_option_row()
{
    auto* row = new QHBoxLayout;
    for (const auto& [field, name] : {std::pair{absolute_, "atol"}, std::pair{relative_, "rtol"}}) {
        field->setObjectName(name);
        field->setPlaceholderText("0");
        field->setToolTip(tr("Elements are the same if |this − other| ≤ atol + rtol × |other|"));
        field->setFixedWidth(fontMetrics().horizontalAdvance("0.00000000"));
        connect(field, &QLineEdit::returnPressed, this, &ComparePage::compare);
        auto* label = new QLabel(name);
        label->setBuddy(field);
        row->addWidget(label);
        row->addWidget(field);
    }
    structure_->setObjectName("structure_only");
    structure_->setToolTip(tr("Compare names, dtypes and shapes, and read no tensor"));
    planned_->setObjectName("apply_plan");
    planned_->setToolTip(tr("Compare what the Plan tab would write, which proves a conversion"));
    stored_->setObjectName("compare_stored");
    stored_->setToolTip(
        tr("Compare quantised weights and their scales as the files hold them, not by their real values"));
    for (QCheckBox* box : {structure_, planned_, stored_}) {
        connect(box, &QCheckBox::toggled, this, &ComparePage::compare);
        row->addWidget(box);
    }
    row->addStretch();
    return row;
}

void ComparePage::set_up_table()
{
    table_->setObjectName("differences");
    table_->setAccessibleName(tr("Leaves that differ"));
    table_->setModel(model_);
    set_up_as_list(*table_);
    table_->setSelectionMode(QAbstractItemView::SingleSelection);
    lead_with(*table_, {DiffModel::PathColumn, DiffModel::NormColumn, DiffModel::ChangeColumn, DiffModel::ErrorColumn,
                        DiffModel::DifferingColumn});
    connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &ComparePage::show_difference);

    ranking_->setObjectName("ranking");
    ranking_->setAccessibleName(tr("Order of the differences"));
    for (const std::string_view title : ranking_titles) {
        ranking_->addItem(to_qt(title));
    }
    ranking_->hide();
    connect(ranking_, &QComboBox::currentIndexChanged, this, [this](int ranking) {
        model_->set_ranking(static_cast<Ranking>(ranking));
        fit_table();
    });
}

void ComparePage::compare()
{
    const QString path = to_qt(with_credential_aside(other_->text().trimmed().toStdString()));
    other_->setText(path);
    if (path.isEmpty()) {
        other_->setFocus();
        return;
    }
    finish(nullptr, tr("Comparing…"));
    start_->setText(tr("Cancel"));
    ticker_.start(100);
    stop_ = {};
    percent_ = std::make_shared<std::atomic<int>>(0);
    WorkOptions work{.on_progress =
                         [percent = percent_](const Progress& now) {
                             *percent =
                                 static_cast<int>(100 * now.done_bytes / std::max<std::uint64_t>(now.total_bytes, 1));
                         },
                     .stop = stop_.get_token()};
    DiffOptions options{.structure_only = structure_->isChecked(),
                        .recipe = planned_->isChecked() ? std::optional(document_.recipe()) : std::nullopt,
                        .all_norms = true};
    comparing_.start(
        [maker = document_.now().maker, other = to_path(path), options = std::move(options), work = std::move(work),
         absolute = absolute_->text().toStdString(), relative = relative_->text().toStdString(),
         stored = stored_->isChecked()] {
            DiffOptions chosen = options;
            chosen.tolerance = {parse_tolerance("atol", absolute), parse_tolerance("rtol", relative)};
            const SourcePtr a = chosen.recipe ? maker.source_for(*chosen.recipe) : maker.opened->source;
            const SourcePtr b = open_checkpoint(other, {.step = maker.opened->is_whole_step()});
            return std::make_shared<const Compared>(stored ? Diff(a, b, chosen, work)
                                                           : compare_checkpoints(a, b, chosen, {DType::Float32}, work),
                                                    maker.opened->outline);
        },
        [this](const ComparedPtr& result) { finish(result, to_qt(result->summary)); },
        [this](const QString& sentence) { finish(nullptr, sentence); });
}

void ComparePage::finish(ComparedPtr result, const QString& sentence)
{
    stop_.request_stop();
    comparing_.drop();
    subtracting_.drop();
    ticker_.stop();
    start_->setText(tr("Compare"));
    verdict_->setText(sentence);
    values_->show_message({});
    const bool differs = result && !result->rankings.front().empty();
    emit compared(result);
    model_->set_compared(std::move(result));
    results_->setVisible(differs);
    ranking_->setVisible(differs);
    fit_table();
}

void ComparePage::fit_table()
{
    const auto ranking = static_cast<Ranking>(ranking_->currentIndex());
    for (const int column : {DiffModel::ChangeColumn, DiffModel::WhatColumn}) {
        table_->setColumnHidden(column, ranking == Ranking::Layers || ranking == Ranking::Parts);
    }
    fit_columns(*table_);
    table_->selectRow(0);
}

void ComparePage::show_difference(const QModelIndex& index)
{
    if (!index.isValid()) {
        return;
    }
    values_->protect({document_.outline().checkpoint().location, model_->compared()->diff.b().location});
    const LeafDiff& row = model_->leaf_diff(index.row());
    caption_->set_text(to_qt(describe_difference(model_->compared()->diff, row)));
    subtracting_.start([compared = model_->compared(), &row] { return compared->diff.difference(row); },
                       [this](const SourcePtr& difference) {
                           difference ? values_->show_leaf(difference, 0)
                                      : values_->show_message(
                                            tr("Only tensors of one shape have a picture of their difference."));
                       },
                       [this](const QString& sentence) { values_->show_message(sentence); });
}

} // namespace shardscope::desktop
