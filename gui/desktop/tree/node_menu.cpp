#include "gui/desktop/tree/node_menu.hpp"

#include "core/session/node_actions.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QInputDialog>
#include <QMenu>

#include <map>
#include <memory>
#include <string>
#include <utility>

namespace shardscope::desktop {
namespace {

void take_node_action(QWidget* parent, Document& document, const std::vector<NodeId>& nodes, const NodeAction& action)
{
    if (action.kind != NodeAction::Kind::Rename) {
        document.act(nodes, action);
        return;
    }
    auto* dialog = new QInputDialog(parent);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle(QObject::tr("Rename"));
    dialog->setLabelText(QObject::tr("New name"));
    dialog->setTextValue(to_qt(action.value));
    QObject::connect(dialog, &QInputDialog::textValueSelected, &document,
                     [&document, nodes, action](const QString& name) { document.act(nodes, action, name); });
    dialog->open();
}

} // namespace

void add_node_actions(QMenu& menu, Document& document, const std::vector<NodeId>& nodes)
{
    const auto shared = std::make_shared<const std::vector<NodeId>>(nodes);
    std::map<std::pair<QMenu*, std::string>, QMenu*> submenus;
    for (const NodeAction& action : node_actions(document.now(), nodes)) {
        QMenu* holder = &menu;
        for (const std::string& title : action.menus) {
            QMenu*& submenu = submenus[{holder, title}];
            submenu = submenu != nullptr ? submenu : holder->addMenu(plain_caption(to_qt(title)));
            holder = submenu;
        }
        holder->addAction(plain_caption(to_qt(action.label)), &document,
                          [parent = menu.parentWidget(), &document, shared, action] {
                              take_node_action(parent, document, *shared, action);
                          });
    }
}

} // namespace shardscope::desktop
