#include "gui/desktop/jobs/job_dialog.hpp"

#include "core/model/format_traits.hpp"
#include "core/session/job_order.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/jobs/order_buttons.hpp"
#include "gui/desktop/planning/fix_bar.hpp"
#include "gui/desktop/planning/plan_page.hpp"
#include "gui/desktop/planning/recipe_editor.hpp"

#include <QCheckBox>
#include <QComboBox>
#include <QDir>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>

namespace shardscope::desktop {
namespace {

/// A row for a path, with the button that chooses one.
void add_path_row(QFormLayout* form, const QString& title, QLineEdit* path, QPushButton* browse)
{
    browse->setAutoDefault(false);
    auto* row = new QHBoxLayout;
    row->addWidget(path, 1);
    row->addWidget(browse);
    auto* label = new QLabel(title);
    label->setBuddy(path);
    form->addRow(label, row);
}

} // namespace

JobDialog::JobDialog(Kind kind, const Document& document, const QString& destination, QWidget* parent)
    : QDialog(parent), state_(document.now()), form_(job_form(state_, kind == Kind::Reshard)),
      destination_(new QLineEdit(destination)), overwrite_(new QCheckBox(tr("&Overwrite a checkpoint that is there"))),
      verify_(new QCheckBox(tr("&Verify: read the result back before publishing it"))),
      plan_(new PlanPage(document.opened()))
{
    const QString verb = QStringList{tr("Restore"), tr("Reshard"), tr("Convert")}.at(static_cast<int>(kind));
    setWindowTitle(verb);
    setAttribute(Qt::WA_DeleteOnClose);
    auto* column = new QVBoxLayout(this);
    auto* form = new QFormLayout;
    if (kind == Kind::Convert) {
        form_.format.clear();
        add_conversion_fields(form);
    } else {
        add_format_fields(form);
    }
    column->addWidget(make_editor());
    editor_->setVisible(kind != Kind::Convert);
    if (kind != Kind::Reshard) {
        plan_->show_leaves();
    }
    column->addLayout(form);
    add_destination_fields(form);
    form_.rank_memory_bytes = document.rank_memory_bytes();
    plan_->set_rank_memory(form_.rank_memory_bytes);
    connect(plan_, &PlanPage::rank_memory_changed, this, [this](std::optional<std::uint64_t> size_bytes) {
        form_.rank_memory_bytes = size_bytes;
        update_order();
    });
    connect(plan_, &PlanPage::placeholders_requested, editor_, &RecipeEditor::add_placeholders);
    column->addWidget(plan_, 1);
    connect(plan_, &PlanPage::fix_chosen, this, &JobDialog::take_fix);
    buttons_ = new OrderButtons(this, verb);
    column->addWidget(buttons_);
    (kind != Kind::Reshard ? static_cast<QWidget*>(destination_) : editor_)->setFocus();
    resize(880, kind != Kind::Reshard ? 640 : 680);
    update_order();
}

void JobDialog::add_destination_fields(QFormLayout* form)
{
    destination_->setObjectName("destination");
    overwrite_->setObjectName("overwrite");
    auto* browse = new QPushButton(tr("&Browse…"));
    connect(browse, &QPushButton::clicked, this, [this] {
        choose_path(this, Choose::Folder, tr("Folder to put the new checkpoint in"), [this](const QString& folder) {
            destination_->setText(QDir(folder).filePath(QFileInfo(destination()).fileName()));
        });
    });
    add_path_row(form, tr("&Destination"), destination_, browse);
    verify_->setObjectName("verify");
    auto* boxes = new QHBoxLayout;
    boxes->addWidget(overwrite_);
    boxes->addWidget(verify_, 1);
    form->addRow(QString(), boxes);
    connect(verify_, &QCheckBox::toggled, this, &JobDialog::update_order);
    connect(destination_, &QLineEdit::textChanged, this, &JobDialog::update_order);
    connect(overwrite_, &QCheckBox::toggled, this, &JobDialog::update_order);
}

void JobDialog::add_format_fields(QFormLayout* form)
{
    format_ = new QComboBox;
    format_->setObjectName("format");
    format_->addItem(tr("by suffix, else %1").arg(to_qt(output_format_names().front())), QString(""));
    for (const std::string_view name : format_choices()) {
        format_->addItem(to_qt(name), to_qt(name));
    }
    format_->setCurrentIndex(std::max(0, format_->findData(to_qt(form_.format))));
    format_->setToolTip(
        tr("safetensors makes one file if the destination ends in .safetensors, and else a Hugging Face folder"));
    one_of_tied_ = new QCheckBox(tr("Keep t&ied tensors once"));
    one_of_tied_->setObjectName("one_of_tied");
    one_of_tied_->setToolTip(tr("Of tensors that were one memory, write only the first"));
    one_of_tied_->setChecked(form_.one_of_tied);
    auto* row = new QHBoxLayout;
    row->addWidget(format_);
    row->addWidget(one_of_tied_, 1);
    auto* label = new QLabel(tr("&Format"));
    label->setBuddy(format_);
    form->addRow(label, row);
    connect(format_, &QComboBox::currentIndexChanged, this, &JobDialog::update_order);
    connect(one_of_tied_, &QCheckBox::toggled, this, &JobDialog::update_order);
}

void JobDialog::add_conversion_fields(QFormLayout* form)
{
    layout_ = new QComboBox;
    layout_->setObjectName("layout");
    for (const std::string_view name : layout_choices()) {
        layout_->addItem(to_qt(name));
    }
    form->addRow(tr("Convert &to"), layout_);
    dtype_ = new QComboBox;
    dtype_->setObjectName("dtype");
    dtype_->addItem(tr("as saved"), QString(""));
    for (const std::string_view name : dtype_choices()) {
        dtype_->addItem(to_qt(name), to_qt(name));
    }
    form->addRow(tr("Dt&ype"), dtype_);
    config_ = new QLineEdit;
    config_->setObjectName("config");
    config_->setPlaceholderText(
        tr("The model's config.json, if the checkpoint has none. A tokenizer beside it comes along"));
    auto* browse = new QPushButton(tr("Choos&e…"));
    connect(browse, &QPushButton::clicked, this, [this] {
        choose_path(this, Choose::File, tr("The model's config.json"),
                    [this](const QString& file) { config_->setText(file); });
    });
    add_path_row(form, tr("Confi&g"), config_, browse);
    connect(layout_, &QComboBox::currentIndexChanged, this, &JobDialog::update_order);
    connect(dtype_, &QComboBox::currentIndexChanged, this, &JobDialog::update_order);
    connect(config_, &QLineEdit::textChanged, this, &JobDialog::update_order);
}

QWidget* JobDialog::make_editor()
{
    editor_ = new RecipeEditor(tr("4, or dp=4,tp=2"));
    if (!form_.reshards) {
        editor_->hide_layout_fields();
    }
    editor_->set_fields(form_.fields.value_or(ReshardFields{}));
    editor_->findChild<QLineEdit*>("mesh")->selectAll();
    connect(editor_, &RecipeEditor::edited, this, &JobDialog::update_order);
    return editor_;
}

QString JobDialog::destination() const
{
    QString path = destination_->text().trimmed();
    if (path.startsWith("~/")) {
        path.replace(0, 1, QDir::homePath());
    }
    return path;
}

JobForm JobDialog::typed_form() const
{
    JobForm form = form_;
    form.fields = editor_->fields();
    if (layout_ != nullptr) {
        form.layout = layout_->currentText().toStdString();
        form.dtype = dtype_->currentData().toString().toStdString();
        form.config = config_->text().trimmed().toStdString();
    } else {
        form.one_of_tied = one_of_tied_->isChecked();
        form.format = format_->currentData().toString().toStdString();
    }
    form.destination = to_path(destination());
    form.overwrite = overwrite_->isChecked();
    form.verify = verify_->isChecked();
    return form;
}

void JobDialog::update_order()
{
    // Until the new order is there, the old one is not what the fields say.
    buttons_->set_order({});
    planning_.start(
        [state = state_, form = typed_form()] {
            return attempt_order(Face::Window, [&] { return order_job(state, form); });
        },
        [this](const OrderAttempt& attempt) {
            plan_->show_plan(attempt.order.preview, to_qt(attempt.fault), attempt.fixes);
            buttons_->set_order(attempt.order);
        },
        [this](const QString& sentence) { plan_->show_plan(nullptr, sentence); });
}

void JobDialog::take_fix(const Fix& fix)
{
    if (fix.kind == Fix::Kind::Show) {
        reveal_control(this, fix.option());
        return;
    }
    try {
        form_ = with_fix(typed_form(), fix);
    } catch (const Error& error) {
        plan_->show_plan(nullptr, to_qt(worded(error, Face::Window)));
        return;
    }
    editor_->set_fields(form_.fields.value());
    overwrite_->setChecked(form_.overwrite);
    if (format_ != nullptr) {
        format_->setCurrentIndex(std::max(0, format_->findData(to_qt(form_.format))));
    } else {
        config_->setText(to_qt(form_.config));
    }
    update_order();
}

} // namespace shardscope::desktop
