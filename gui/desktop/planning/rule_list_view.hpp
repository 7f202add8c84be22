#pragma once

#include "core/session/rule_list.hpp"

#include <QWidget>

#include <string>
#include <vector>

class QComboBox;
class QLabel;
class QLineEdit;
class QListWidget;
class QToolButton;

namespace shardscope::desktop {

/// The rules as plain phrases, with buttons that edit, move and remove the current one.
class RuleListView : public QWidget {
    Q_OBJECT

public:
    RuleListView();

    /// `rules` is as ReshardFields::rules. Does not emit `changed`.
    void set_rules(const std::string& rules);

signals:
    void changed(const QString& rules);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    QWidget* make_form();
    /// Null if no rule is current.
    [[nodiscard]] const ListedRule* current() const;
    void enable_buttons();
    void start_editing();
    void finish_editing();
    void move_current(bool up);
    void remove_current();

    std::string rules_;
    std::vector<ListedRule> listed_;
    QListWidget* list_;
    QLabel* empty_;
    QWidget* buttons_;
    QToolButton* edit_ = nullptr;
    QToolButton* up_ = nullptr;
    QToolButton* down_ = nullptr;
    QToolButton* remove_ = nullptr;
    QLabel* subject_caption_;
    QLineEdit* subject_;
    QLabel* setting_caption_;
    QComboBox* setting_;
    QLabel* fault_;
    QWidget* form_;
};

} // namespace shardscope::desktop
