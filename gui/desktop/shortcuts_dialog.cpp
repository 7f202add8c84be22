#include "gui/desktop/shortcuts_dialog.hpp"

#include "gui/desktop/base/details_view.hpp"

#include <QBoxLayout>
#include <QDialog>
#include <QDialogButtonBox>
#include <QMainWindow>
#include <QMenuBar>

namespace shardscope::desktop {
namespace {

std::string name_of_action(const QAction& action)
{
    return action.text().remove(QChar(u'&')).remove(QChar(u'…')).toStdString();
}

void add_keys(DetailSection& section, const QMenu& menu)
{
    for (const QAction* action : menu.actions()) {
        if (const QMenu* inner = action->menu()) {
            add_keys(section, *inner);
        } else if (!action->shortcut().isEmpty()) {
            section.facts.emplace_back(action->shortcut().toString(QKeySequence::NativeText).toStdString(),
                                       name_of_action(*action));
        }
    }
}

} // namespace

void show_shortcuts(QMainWindow& window)
{
    std::vector<DetailSection> sections{{"Tree",
                                         {{"Space", "Tick or untick the selected rows"},
                                          {"Ctrl+C", "Copy their paths"},
                                          {"Menu", "Sort, choose columns and more"},
                                          {"Enter, Esc", "Leave the filter, clear it"}}},
                                        {"Map",
                                         {{"Shift+Arrows", "Choose a range of cells"},
                                          {"Space", "Tick or untick them"},
                                          {"Shift+Space, Ctrl+Space", "The same for their rows, their columns"}}},
                                        {"Tabs and pictures",
                                         {{"Alt+letter", "The tab with that letter underlined"},
                                          {"Arrows", "The next shard, cell, bar or tile"},
                                          {"Enter, Backspace", "Into a tile of the treemap, and back out"}}}};
    for (const QAction* title : window.menuBar()->actions()) {
        add_keys(sections.emplace_back(DetailSection{.title = name_of_action(*title)}), *title->menu());
    }
    auto* dialog = new QDialog(&window);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QObject::tr("Keyboard shortcuts"));
    auto* list = new DetailsView(dialog->windowTitle());
    list->show_sections(std::move(sections));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    auto* column = new QVBoxLayout(dialog);
    column->addWidget(list);
    column->addWidget(buttons);
    dialog->resize(560, 600);
    dialog->open();
}

} // namespace shardscope::desktop
