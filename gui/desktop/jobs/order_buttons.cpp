#include "gui/desktop/jobs/order_buttons.hpp"

#include "gui/desktop/base/background.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QClipboard>
#include <QDialog>
#include <QDialogButtonBox>
#include <QGuiApplication>
#include <QPushButton>

#include <utility>

namespace shardscope::desktop {

OrderButtons::OrderButtons(QDialog* dialog, const QString& verb) : QWidget(dialog)
{
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    add_export("copy_job", tr("&Copy as command"),
               [this] { QGuiApplication::clipboard()->setText(to_qt(order_.command())); });
    add_export("copy_job_python", tr("Copy as Python"),
               [this] { QGuiApplication::clipboard()->setText(to_qt(order_.python())); });
    add_export("save_job_recipe", tr("Save recipe…"), [this] {
        choose_path(this, Choose::RecipeToSave, tr("Save the job as a recipe"),
                    [this, order = order_](const QString& file) { emit recipe_requested(order, file); });
    });
    add_export("save_job_plan", tr("&Save plan…"), [this] {
        choose_path(this, Choose::PlanToSave, tr("Save the plan"),
                    [this, order = order_](const QString& file) { emit plan_requested(order, file); });
    });
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    row->addWidget(buttons, 1);
    start_ = buttons->addButton(verb, QDialogButtonBox::AcceptRole);
    start_->setObjectName("start");
    start_->setDefault(true); // Only once it is in the dialog; before that, Enter would go to Cancel.
    connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    connect(buttons, &QDialogButtonBox::accepted, this, [this, dialog] {
        emit ordered(order_);
        dialog->accept();
    });
    set_order({});
}

void OrderButtons::add_export(const QString& name, const QString& text, const std::function<void()>& perform)
{
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    button->setAutoDefault(false);
    connect(button, &QPushButton::clicked, this, perform);
    layout()->addWidget(button);
    exports_ << button;
}

void OrderButtons::set_order(JobOrder order)
{
    release_in_background(std::exchange(order_, std::move(order)).preview);
    start_->setEnabled(order_.preview && order_.can_start());
    for (QPushButton* button : std::as_const(exports_)) {
        button->setEnabled(order_.preview && !order_.form.destination.empty());
    }
}

} // namespace shardscope::desktop
