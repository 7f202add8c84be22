#include "gui/desktop/main_window.hpp"

#include "core/model/address.hpp"
#include "core/run/recipe_file.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/address_text.hpp"
#include "core/view/job_text.hpp"
#include "gui/desktop/base/banner.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/document_page.hpp"
#include "gui/desktop/jobs/intent_dialog.hpp"
#include "gui/desktop/jobs/job_list.hpp"
#include "gui/desktop/jobs/order_buttons.hpp"
#include "gui/desktop/planning/fix_bar.hpp"
#include "gui/desktop/planning/plan_tab.hpp"

#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>

#include <string>
#include <utility>

namespace shardscope::desktop {

QLayout* MainWindow::make_job_buttons()
{
    auto* row = new QHBoxLayout;
    for (QAction* action : std::as_const(actions_.intents)) {
        QPushButton* button = button_for(action);
        emphasize(button);
        button->setMinimumWidth(button->sizeHint().width() + 16);
        row->addWidget(button);
    }
    row->addStretch();
    for (QAction* action : {actions_.convert, actions_.restore, actions_.reshard}) {
        QPushButton* button = button_for(action);
        button->setFlat(true);
        row->addWidget(button);
    }
    return row;
}

QString MainWindow::suggested_destination(bool reshards) const
{
    if (const auto& file = document_->opened()->plan_file; file && file->recipe.mesh.has_value() == reshards) {
        return to_qt(file->saved.destination);
    }
    return to_qt(
        text_within(preferences_.output_folder().toStdString(), document_->opened()->suggested_name(reshards)));
}

void MainWindow::ask_for_job(JobDialog::Kind kind)
{
    const QString suggested = kind == JobDialog::Kind::Convert
                                  ? to_qt(text_within(preferences_.output_folder().toStdString(),
                                                      document_->opened()->suggested_name("converted")))
                                  : suggested_destination(kind == JobDialog::Kind::Reshard);
    auto* dialog = new JobDialog(kind, *document_, suggested, this);
    take_orders(dialog->buttons());
    dialog->open();
}

void MainWindow::ask_for_intent(const Intent& intent)
{
    IntentRequest request{.intent = intent.name,
                          .folder = to_path(preferences_.output_folder()).string(),
                          .can_browse = true,
                          .rank_memory_bytes = document_->rank_memory_bytes()};
    for (const QString& location : preferences_.recent()) {
        // The form looks at each candidate, and would wait for a server that nobody has asked for.
        if (!is_address(location.toStdString())) {
            request.candidates.push_back({to_path(location).string(), location.toStdString()});
        }
    }
    auto* dialog = new IntentDialog(intent, document_->now(), std::move(request), this);
    take_orders(dialog->buttons());
    connect(dialog, &IntentDialog::handed_over, document_.get(),
            [this](const Recipe& settings, const std::string& option) {
                document_->set_settings(settings);
                if (auto* tab = page_->findChild<PlanTab*>()) {
                    reveal_control(tab, option);
                }
            });
    dialog->open();
}

void MainWindow::take_orders(OrderButtons* buttons)
{
    connect(buttons, &OrderButtons::ordered, this, &MainWindow::start_job);
    connect(buttons, &OrderButtons::plan_requested, document_.get(),
            [this](const JobOrder& order, const QString& file) {
                document_->save_plan(order.recipe, to_qt(order.form.destination), file);
            });
    connect(buttons, &OrderButtons::recipe_requested, document_.get(),
            [this](const JobOrder& order, const QString& file) { save_recipe_as(order.recipe, file); });
}

void MainWindow::save_recipe_as(const Recipe& recipe, const QString& file)
{
    // Each save has a request of its own, so that a later one never drops it.
    saves_.emplace_back().start(
        [saved = with_absolute_paths(recipe), source = document_->outline().checkpoint().location, file] {
            check_recipe_file(to_path(file), saved, source);
            save_recipe(saved, to_path(file));
            return file;
        },
        [this](const QString& written) { notice(tr("Saved %1").arg(written)); },
        [this](const QString& sentence) { banner_->set_text(sentence); });
}

void MainWindow::start_job(const JobOrder& order)
{
    banner_->set_text({});
    if (order.opened == document_->opened()) {
        document_->set_settings(order.settings);
    }
    const QString destination = to_qt(order.form.destination);
    preferences_.set_output_folder(
        to_qt(order.form.folder.empty() ? text_above(order.form.destination) : order.form.folder));
    jobs_->start(order.verb(), destination, order.work());
}

void MainWindow::copy_command()
{
    const QString line = to_qt(job_command(document_->recipe(), document_->outline().checkpoint().location,
                                           to_path(suggested_destination(document_->reshards())).string(),
                                           {.rank_memory_bytes = document_->rank_memory_bytes()}));
    QGuiApplication::clipboard()->setText(line);
    notice(tr("Copied: %1").arg(line.left(400)));
}

void MainWindow::copy_python()
{
    const QString code = to_qt(choices_python(document_->recipe(), document_->outline().checkpoint().location,
                                              to_path(suggested_destination(document_->reshards())).string(),
                                              {.rank_memory_bytes = document_->rank_memory_bytes()}));
    QGuiApplication::clipboard()->setText(code);
    notice(tr("Copied: %1").arg(code.section(QChar::LineFeed, 2).simplified().left(400)));
}

} // namespace shardscope::desktop
