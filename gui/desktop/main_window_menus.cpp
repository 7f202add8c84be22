#include "gui/desktop/main_window.hpp"

#include "core/session/intent.hpp"
#include "core/session/reshard_fields.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"
#include "gui/desktop/document_page.hpp"
#include "gui/desktop/shortcuts_dialog.hpp"

#include <QMenuBar>

namespace shardscope::desktop {
namespace {

QAction* add(QMenu* menu, const QString& name, const QString& text, const QKeySequence& keys,
             const std::function<void()>& perform)
{
    QAction* action = menu->addAction(text);
    action->setObjectName(name);
    action->setShortcut(keys);
    QObject::connect(action, &QAction::triggered, menu, perform);
    return action;
}

} // namespace

void MainWindow::add_file_menu()
{
    QMenu* menu = menuBar()->addMenu(tr("&File"));
    const auto open_path = [this](const QString& path) { open(path); };
    actions_.open_file = add(menu, "open_file", tr("&Open file…"), QKeySequence::Open, [this, open_path] {
        choose_path(this, Choose::File, tr("Open a checkpoint file or a plan"), open_path);
    });
    actions_.open_folder = add(menu, "open_folder", tr("Open &folder…"), tr("Ctrl+Shift+O"), [this, open_path] {
        choose_path(this, Choose::Folder, tr("Open a checkpoint folder"), open_path);
    });
    actions_.open_address = add(menu, "open_address", tr("Open &address…"), tr("Ctrl+Shift+L"), [this, open_path] {
        choose_path(this, Choose::Address, tr("Open address"), open_path);
    });
    actions_.open_demo = add(menu, "open_demo", tr("Try the &demo"), {}, [this] { open_demo(); });
    QMenu* recent = menu->addMenu(tr("Re&cent"));
    recent->setObjectName("recent_menu");
    connect(recent, &QMenu::aboutToShow, this, [this, recent] {
        recent->clear();
        for (const QString& location : preferences_.recent()) {
            add(recent, {}, plain_caption(location), {}, [this, location] { open(location); });
        }
        if (recent->isEmpty()) {
            recent->addAction(tr("Nothing yet"))->setEnabled(false);
        }
    });
    actions_.open = new QMenu(this);
    actions_.open->addActions(menu->actions());
    add(menu, "paste_address", tr("Open the copied addr&ess"), QKeySequence::Paste, [this] { open_pasted(); });
    actions_.stop_opening = add(menu, "stop_opening", tr("Stop opening"), {}, [this] { stop_opening(); });
    actions_.stop_opening->setEnabled(false);

    menu->addSeparator();
    actions_.need_document << add(menu, "load_recipe", tr("&Load recipe…"), tr("Ctrl+L"), [this] {
        choose_path(this, Choose::RecipeToLoad, tr("Load a recipe"),
                    [this](const QString& file) { document_->load_recipe(file); });
    });
    actions_.need_document << add(menu, "save_recipe", tr("&Save recipe…"), QKeySequence::Save, [this] {
        choose_path(this, Choose::RecipeToSave, tr("Save the choices as a recipe"),
                    [this](const QString& file) { save_recipe_as(document_->recipe(), file); });
    });
    actions_.need_document << add(menu, "save_plan", tr("Save &plan…"), tr("Ctrl+Shift+S"), [this] {
        choose_path(this, Choose::PlanToSave, tr("Save the plan"), [this](const QString& file) {
            document_->save_plan(document_->recipe(), suggested_destination(document_->reshards()), file);
        });
    });
    menu->addSeparator();
    add(menu, "quit", tr("&Quit"), tr("Ctrl+Q"), [this] { close(); });
}

void MainWindow::add_edit_menu()
{
    QMenu* menu = menuBar()->addMenu(tr("&Edit"));
    actions_.undo = add(menu, "undo", tr("&Undo"), QKeySequence::Undo, [this] { document_->undo(); });
    actions_.redo = add(menu, "redo", tr("&Redo"), {}, [this] { document_->redo(); });
    actions_.redo->setShortcuts({tr("Ctrl+Shift+Z"), tr("Ctrl+Y")});
    menu->addSeparator();
    actions_.presets = menu->addMenu(tr("&Presets"));
    int number = 0;
    for (const Preset& preset : presets()) {
        actions_.need_document << add(actions_.presets, to_qt(preset.name), to_qt(preset.name),
                                      tr("Ctrl+%1").arg(++number), [this, preset] { document_->apply(preset); });
    }
    actions_.skip_damaged = add(actions_.presets, "skip_damaged", tr("Mark damaged as Placeholder"),
                                tr("Ctrl+%1").arg(++number), [this] { document_->skip_damaged(); });
    actions_.need_document << actions_.skip_damaged;
    actions_.join_ranks = add(menu, "join_ranks", tr("&Join ranks…"), tr("Ctrl+J"), [this] { ask_for_merge(); });
    actions_.saved_layout = add(menu, "saved_layout", tr("&Keep the saved layout"), {},
                                [this] { document_->set_settings(with_saved_layout(document_->settings())); });
    menu->addSeparator();
    actions_.copy_command =
        add(menu, "copy_command", tr("&Copy as command"), tr("Ctrl+Shift+C"), [this] { copy_command(); });
    actions_.copy_python =
        add(menu, "copy_python", tr("Copy as P&ython"), tr("Ctrl+Shift+P"), [this] { copy_python(); });
    actions_.need_document << actions_.copy_command << actions_.copy_python;
}

void MainWindow::add_jobs_menu()
{
    QMenu* menu = menuBar()->addMenu(tr("Jobs"));
    for (const Intent& intent : intents()) {
        QAction* action =
            add(menu, QString("intent_") + intent.name, intent.title + QString("…"),
                tr("Alt+%1").arg(actions_.intents.size() + 1), [this, &intent] { ask_for_intent(intent); });
        action->setWhatsThis(intent.purpose);
        actions_.intents << action;
    }
    actions_.need_document << actions_.intents;
    menu->addSeparator();
    actions_.restore =
        add(menu, "restore", tr("&Restore…"), tr("Ctrl+R"), [this] { ask_for_job(JobDialog::Kind::Restore); });
    actions_.reshard =
        add(menu, "reshard", tr("Res&hard…"), tr("Ctrl+Shift+R"), [this] { ask_for_job(JobDialog::Kind::Reshard); });
    actions_.convert =
        add(menu, "convert", tr("Con&vert…"), tr("Ctrl+Shift+M"), [this] { ask_for_job(JobDialog::Kind::Convert); });
    actions_.need_document << actions_.restore << actions_.reshard << actions_.convert;
    for (QAction* action : {actions_.restore, actions_.reshard, actions_.convert}) {
        action->setWhatsThis(tr("For experts: a job with every rule"));
    }
}

void MainWindow::add_view_menu()
{
    QMenu* menu = menuBar()->addMenu(tr("&View"));
    actions_.need_document << add(menu, "find", tr("&Filter"), QKeySequence::Find, [this] { page_->focus_filter(); });
    QAction* dark = add(menu, "dark", tr("&Dark colours"), {}, [this] { preferences_.set_dark(!preferences_.dark()); });
    dark->setCheckable(true);
    connect(dark, &QAction::toggled, this, use_dark_palette);
    dark->setChecked(preferences_.dark());
}

void MainWindow::add_inspect_menu()
{
    QMenu* menu = menuBar()->addMenu(tr("Inspect"));
    actions_.scan = add(menu, "scan", tr("&Scan"), tr("F5"), [this] { page_->start(SurveyBar::Task::Scan); });
    actions_.scan->setWhatsThis(tr("Read every tensor for its statistics, NaN and infinities"));
    actions_.verify =
        add(menu, "verify_source", tr("&Verify"), tr("F6"), [this] { page_->start(SurveyBar::Task::Verify); });
    actions_.verify->setWhatsThis(tr("Read everything, and check the files and their checksums"));
    actions_.need_document << actions_.scan << actions_.verify;
}

void MainWindow::add_help_menu()
{
    add(menuBar()->addMenu(tr("&Help")), "shortcuts", tr("&Keyboard shortcuts"), tr("F1"),
        [this] { show_shortcuts(*this); });
}

void MainWindow::update_actions()
{
    for (QAction* action : std::as_const(actions_.need_document)) {
        action->setEnabled(document_ != nullptr);
    }
    actions_.undo->setEnabled(document_ && document_->now().can_undo);
    actions_.redo->setEnabled(document_ && document_->now().can_redo);
    actions_.join_ranks->setEnabled(document_ && document_->opened()->can_join);
    actions_.saved_layout->setEnabled(document_ && document_->reshards());
}

} // namespace shardscope::desktop
