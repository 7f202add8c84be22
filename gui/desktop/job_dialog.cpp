#include "gui/desktop/job_dialog.hpp"

#include "core/model/error.hpp"
#include "core/plan/recipe_options.hpp"
#include "core/run/job.hpp"
#include "gui/desktop/file_chooser.hpp"
#include "gui/desktop/plain_text.hpp"
#include "gui/desktop/plan_page.hpp"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QDir>
#include <QFormLayout>
#include <QGuiApplication>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>

namespace shardscope::desktop {
namespace {

QString destination_fault(const JobOrder& order)
{
    if (order.destination.isEmpty()) {
        return JobDialog::tr("Give a destination: the folder that the new checkpoint will be");
    }
    try {
        check_destination(order.preview->plan, to_path(order.destination), order.overwrite);
    } catch (const Error& error) {
        return to_qt(error.what());
    }
    return {};
}

} // namespace

JobDialog::JobDialog(Kind kind, const Document& document, const QString& destination, QWidget* parent)
    : QDialog(parent), opened_(document.opened()),
      recipe_(kind == Kind::Restore ? with_saved_layout(document.recipe()) : document.recipe()),
      destination_(new QLineEdit(destination)), overwrite_(new QCheckBox(tr("&Overwrite a checkpoint that is there"))),
      plan_(new PlanPage(opened_))
{
    const QString verb = kind == Kind::Restore ? tr("Restore") : tr("Reshard");
    setWindowTitle(verb);
    setAttribute(Qt::WA_DeleteOnClose);
    auto* column = new QVBoxLayout(this);
    auto* form = new QFormLayout;
    column->addLayout(form);
    if (kind == Kind::Reshard) {
        add_reshard_fields(form);
    }
    add_destination_fields(form);
    plan_->layout()->setContentsMargins(0, 8, 0, 0);
    column->addWidget(plan_, 1);
    column->addLayout(make_buttons(verb));
    start_->setDefault(true); // Only once it is in the dialog; before that, Enter would go to Cancel.
    resize(780, kind == Kind::Restore ? 460 : 590);
    replan();
}

void JobDialog::add_destination_fields(QFormLayout* form)
{
    destination_->setObjectName("destination");
    overwrite_->setObjectName("overwrite");
    auto* browse = new QPushButton(tr("&Browse…"));
    browse->setAutoDefault(false);
    connect(browse, &QPushButton::clicked, this, [this] {
        choose_path(this, Choose::Folder, tr("Folder to put the new checkpoint in"), [this](const QString& folder) {
            destination_->setText(QDir(folder).filePath(QFileInfo(destination()).fileName()));
        });
    });
    auto* row = new QHBoxLayout;
    row->addWidget(destination_, 1);
    row->addWidget(browse);
    auto* label = new QLabel(tr("&Destination"));
    label->setBuddy(destination_);
    form->addRow(label, row);
    form->addRow(QString(), overwrite_);
    connect(destination_, &QLineEdit::textChanged, this, &JobDialog::replan);
    connect(overwrite_, &QCheckBox::toggled, this, &JobDialog::replan);
}

void JobDialog::add_reshard_fields(QFormLayout* form)
{
    const ReshardFields fields = reshard_fields(recipe_);
    mesh_ =
        new QLineEdit(fields.mesh.empty() ? to_qt(opened_->outline.checkpoint().mesh.to_string()) : to_qt(fields.mesh));
    mesh_->setObjectName("mesh");
    mesh_->setPlaceholderText(tr("4, or dp=4,tp=2"));
    mesh_->selectAll();
    form->addRow(tr("Ranks or &mesh"), mesh_);

    rules_ = new QPlainTextEdit(to_qt(fields.rules));
    rules_->setObjectName("rules");
    rules_->setTabChangesFocus(true);
    rules_->setPlaceholderText(tr("Optional. One PATTERN=AXES on each line, with a mesh axis or - for each dimension. "
                                  "For example, *.mlp.*.weight=-,ranks cuts those by columns."));
    rules_->setFixedHeight((3 * fontMetrics().lineSpacing()) + 14);
    form->addRow(tr("&Shard rules"), rules_);

    cut_ = new QComboBox;
    cut_->setObjectName("cut");
    cut_->addItem(tr("ceiling: the last ranks hold less, as in PyTorch"), "");
    cut_->addItem(tr("balanced: sizes differ by at most one, as in NumPy"), "balanced");
    cut_->addItem(tr("exact: sizes must divide evenly, as in JAX"), "exact");
    cut_->setCurrentIndex(std::max(0, cut_->findData(to_qt(fields.cut))));
    form->addRow(tr("C&ut rule"), cut_);

    connect(mesh_, &QLineEdit::textChanged, this, &JobDialog::replan);
    connect(rules_, &QPlainTextEdit::textChanged, this, &JobDialog::replan);
    connect(cut_, &QComboBox::currentIndexChanged, this, &JobDialog::replan);
}

QLayout* JobDialog::make_buttons(const QString& verb)
{
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    start_ = buttons->addButton(verb, QDialogButtonBox::AcceptRole);
    start_->setObjectName("start");
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this, [this] {
        emit ordered(order_);
        accept();
    });

    copy_ = new QPushButton(tr("&Copy as command"));
    copy_->setObjectName("copy_job");
    copy_->setAutoDefault(false);
    connect(copy_, &QPushButton::clicked, this, [this] {
        const std::string line =
            command_line(order_.recipe, order_.source->checkpoint().location, to_path(order_.destination).string());
        QGuiApplication::clipboard()->setText(to_qt(line) + (order_.overwrite ? " --overwrite" : ""));
    });

    auto* row = new QHBoxLayout;
    row->addWidget(copy_);
    row->addWidget(buttons, 1);
    return row;
}

QString JobDialog::destination() const
{
    QString path = destination_->text().trimmed();
    if (path.startsWith("~/")) {
        path.replace(0, 1, QDir::homePath());
    }
    return path.isEmpty() ? path : QDir::current().absoluteFilePath(path);
}

void JobDialog::replan()
{
    // Until the new plan is there, the order is not what the fields say.
    start_->setEnabled(false);
    copy_->setEnabled(false);
    std::optional<ReshardFields> fields;
    if (mesh_ != nullptr) {
        fields = {mesh_->text().toStdString(), rules_->toPlainText().toStdString(),
                  cut_->currentData().toString().toStdString()};
    }
    const JobOrder asked{.source = opened_->source,
                         .recipe = recipe_,
                         .destination = destination(),
                         .overwrite = overwrite_->isChecked()};
    planning_.start(
        [opened = opened_, asked, fields] {
            JobOrder order = asked;
            if (fields) {
                order.recipe = with_reshard_fields(order.recipe, *fields);
            }
            order.preview = std::make_shared<const PlanPreview>(preview_plan(opened->outline, order.recipe));
            return std::pair(order, destination_fault(order));
        },
        [this](std::pair<JobOrder, QString> checked) { show_order(std::move(checked.first), checked.second); },
        [this](const QString& sentence) { show_order({}, sentence); });
}

void JobDialog::show_order(JobOrder order, const QString& fault)
{
    order_ = std::move(order);
    plan_->show_plan(order_.preview, fault);
    start_->setEnabled(order_.preview && fault.isEmpty() && order_.preview->plan.problems.empty());
    copy_->setEnabled(order_.preview && !order_.destination.isEmpty());
}

} // namespace shardscope::desktop
