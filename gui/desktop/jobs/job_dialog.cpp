#include "gui/desktop/jobs/job_dialog.hpp"

#include "core/model/error.hpp"
#include "core/model/format_traits.hpp"
#include "core/plan/spelling/recipe_options.hpp"
#include "core/run/job.hpp"
#include "core/run/plan_file.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/planning/plan_page.hpp"
#include "gui/desktop/planning/recipe_editor.hpp"

#include <QCheckBox>
#include <QClipboard>
#include <QComboBox>
#include <QDialogButtonBox>
#include <QDir>
#include <QFormLayout>
#include <QGuiApplication>
#include <QLineEdit>
#include <QPushButton>

namespace shardscope::desktop {
namespace {

QString destination_fault(const JobOrder& order)
{
    if (order.destination.isEmpty()) {
        return JobDialog::tr("Give a destination: the file or folder that the new checkpoint will be");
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
    : QDialog(parent), kind_(kind), maker_(document.plan_maker()), tree_marks_(document.selection().marks()),
      recipe_(kind == Kind::Restore ? with_saved_layout(document.settings()) : document.settings()),
      destination_(new QLineEdit(destination)), overwrite_(new QCheckBox(tr("&Overwrite a checkpoint that is there"))),
      verify_(new QCheckBox(tr("&Verify: read the result back before publishing it"))),
      plan_(new PlanPage(maker_.opened))
{
    const QString verb = kind == Kind::Restore ? tr("Restore") : tr("Reshard");
    setWindowTitle(verb);
    setAttribute(Qt::WA_DeleteOnClose);
    auto* column = new QVBoxLayout(this);
    auto* form = new QFormLayout;
    add_format_fields(form);
    column->addWidget(make_editor());
    if (kind == Kind::Restore) {
        plan_->show_leaves();
    }
    column->addLayout(form);
    add_destination_fields(form);
    plan_->set_rank_memory(maker_.limits.rank_memory_bytes);
    connect(plan_, &PlanPage::rank_memory_changed, this, [this](std::optional<std::uint64_t> size_bytes) {
        maker_.limits.rank_memory_bytes = size_bytes;
        replan();
    });
    connect(plan_, &PlanPage::placeholders_requested, editor_, &RecipeEditor::add_placeholders);
    column->addWidget(plan_, 1);
    column->addLayout(make_buttons(verb));
    start_->setDefault(true); // Only once it is in the dialog; before that, Enter would go to Cancel.
    (kind == Kind::Restore ? static_cast<QWidget*>(destination_) : editor_)->setFocus();
    resize(880, kind == Kind::Restore ? 640 : 680);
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
    verify_->setObjectName("verify");
    auto* boxes = new QHBoxLayout;
    boxes->addWidget(overwrite_);
    boxes->addWidget(verify_, 1);
    form->addRow(QString(), boxes);
    connect(verify_, &QCheckBox::toggled, this, &JobDialog::replan);
    connect(destination_, &QLineEdit::textChanged, this, &JobDialog::replan);
    connect(overwrite_, &QCheckBox::toggled, this, &JobDialog::replan);
}

void JobDialog::add_format_fields(QFormLayout* form)
{
    format_ = new QComboBox;
    format_->setObjectName("format");
    for (const std::string_view name : output_format_names()) {
        // The default is no option at all, unless the recipe spells it out.
        format_->addItem(to_qt(name), format_->count() == 0 && name != recipe_.format ? QString("") : to_qt(name));
    }
    format_->setCurrentIndex(std::max(0, format_->findData(to_qt(std::exchange(recipe_.format, {})))));
    format_->setToolTip(
        tr("safetensors makes one file if the destination ends in .safetensors, and else a Hugging Face folder"));
    one_of_tied_ = new QCheckBox(tr("Keep t&ied tensors once"));
    one_of_tied_->setObjectName("one_of_tied");
    one_of_tied_->setToolTip(tr("Of tensors that were one memory, write only the first"));
    one_of_tied_->setChecked(std::exchange(recipe_.one_of_tied, false));
    auto* row = new QHBoxLayout;
    row->addWidget(format_);
    row->addWidget(one_of_tied_, 1);
    auto* label = new QLabel(tr("&Format"));
    label->setBuddy(format_);
    form->addRow(label, row);
    connect(format_, &QComboBox::currentIndexChanged, this, &JobDialog::replan);
    connect(one_of_tied_, &QCheckBox::toggled, this, &JobDialog::replan);
}

QWidget* JobDialog::make_editor()
{
    ReshardFields fields = reshard_fields(recipe_);
    if (kind_ == Kind::Reshard && fields.mesh.empty()) {
        fields.mesh = maker_.opened->outline.checkpoint().mesh.to_string();
    }
    editor_ = new RecipeEditor(tr("4, or dp=4,tp=2"));
    if (kind_ == Kind::Restore) {
        editor_->hide_layout_fields();
    }
    editor_->set_fields(fields);
    editor_->findChild<QLineEdit*>("mesh")->selectAll();
    connect(editor_, &RecipeEditor::edited, this, &JobDialog::replan);
    return editor_;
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
        const std::string line = command_line(order_.recipe, order_.opened->source->checkpoint().location,
                                              to_path(order_.destination).string());
        QGuiApplication::clipboard()->setText(to_qt(line) + (order_.overwrite ? " --overwrite" : "") +
                                              (order_.verify ? " --verify" : ""));
    });

    save_ = new QPushButton(tr("&Save plan…"));
    save_->setObjectName("save_job_plan");
    save_->setAutoDefault(false);
    connect(save_, &QPushButton::clicked, this, [this] {
        choose_path(this, Choose::PlanToSave, tr("Save the plan"),
                    [this, order = order_](const QString& file) { emit save_requested(order, file); });
    });

    auto* row = new QHBoxLayout;
    row->addWidget(copy_);
    row->addWidget(save_);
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
    save_->setEnabled(false);
    const JobOrder asked{.opened = maker_.opened,
                         .recipe = recipe_,
                         .destination = destination(),
                         .overwrite = overwrite_->isChecked(),
                         .verify = verify_->isChecked()};
    planning_.start(
        [given = maker_, asked, tree_marks = tree_marks_, fields = editor_->fields(),
         needs_mesh = kind_ == Kind::Reshard, format = format_->currentData().toString().toStdString(),
         one_of_tied = one_of_tied_->isChecked()] {
            JobOrder order = asked;
            if (fields != reshard_fields(order.recipe)) {
                order.recipe = with_reshard_fields(order.recipe, fields);
            }
            if (!order.recipe.format.empty() || order.recipe.one_of_tied) {
                throw Error(ErrorKind::Usage, "'to' and 'tied' are not typed here; use the boxes beside Format");
            }
            order.recipe.format = format;
            order.recipe.one_of_tied = one_of_tied;
            if (needs_mesh && !order.recipe.mesh) {
                throw Error(ErrorKind::Usage, "Give a number of ranks, such as 4, or a mesh, such as dp=4,tp=2");
            }
            order.settings = order.recipe;
            order.recipe = with_marks_first(order.settings, tree_marks);
            PlanMaker maker = given;
            if (!order.destination.isEmpty()) {
                maker.limits.free_disk_bytes = free_disk_bytes(to_path(order.destination));
            }
            order.preview = maker.preview(order.recipe);
            return std::pair(order, destination_fault(order));
        },
        [this](std::pair<JobOrder, QString> checked) { show_order(std::move(checked.first), checked.second); },
        [this](const QString& sentence) { show_order({}, sentence); });
}

void JobDialog::show_order(JobOrder order, const QString& fault)
{
    order_ = std::move(order);
    plan_->show_plan(order_.preview, fault);
    start_->setEnabled(order_.preview && fault.isEmpty() && order_.preview->check.passed());
    copy_->setEnabled(order_.preview && !order_.destination.isEmpty());
    save_->setEnabled(copy_->isEnabled());
}

} // namespace shardscope::desktop
