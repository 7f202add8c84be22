#include "gui/desktop/planning/fix_bar.hpp"

#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QAction>
#include <QBoxLayout>
#include <QPushButton>
#include <QTabWidget>

namespace shardscope::desktop {

FixBar::FixBar()
{
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    row->addStretch();
    // Long labels must not widen the pane.
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    hide();
}

void FixBar::show_fixes(const std::vector<Fix>& fixes)
{
    auto* row = static_cast<QHBoxLayout*>(layout());
    for (QPushButton* old : findChildren<QPushButton*>(Qt::FindDirectChildrenOnly)) {
        old->hide();
        old->deleteLater();
    }
    for (const Fix& fix : fixes) {
        auto* button = new QPushButton(plain_caption(to_qt(fix.label)));
        button->setObjectName((fix.remedies.size() > 1 ? "fix_all_" : "fix_") + to_qt(fix.option()));
        button->setToolTip(plain_tooltip(to_qt(fix.label)));
        button->setAutoDefault(false);
        connect(button, &QPushButton::clicked, this, [this, fix] {
            if (fix.kind != Fix::Kind::Choose) {
                emit chosen(fix);
                return;
            }
            choose_path(this, Choose::Folder, to_qt(fix.label), [this, fix](const QString& folder) {
                Fix whole = fix;
                whole.remedies.front().value = to_path(folder).string();
                whole.label = fix.option() + ": " + whole.remedies.front().value;
                emit chosen(whole);
            });
        });
        row->insertWidget(row->count() - 1, button);
        button->show();
    }
    setVisible(!fixes.empty());
}

void reveal_control(QWidget* scope, const std::string& option)
{
    for (QWidget* above = scope; above != nullptr && option == "merge"; above = above->parentWidget()) {
        if (auto* join = above->findChild<QAction*>("join_ranks")) {
            join->trigger();
            return;
        }
    }
    QWidget* control = scope->findChild<QWidget*>(option == "to"   ? "format"
                                                  : option == "as" ? "layout"
                                                                   : to_qt(option));
    control = control != nullptr ? control : scope->findChild<QWidget*>("rules");
    if (control == nullptr) {
        return;
    }
    for (QWidget* part = control; !part->isWindow(); part = part->parentWidget()) {
        // The pages of a tab widget are children of its stack.
        if (auto* tabs = qobject_cast<QTabWidget*>(part->parentWidget()->parentWidget());
            tabs != nullptr && tabs->indexOf(part) >= 0) {
            tabs->setCurrentWidget(part);
        }
        part->show();
    }
    control->setFocus();
}

} // namespace shardscope::desktop
