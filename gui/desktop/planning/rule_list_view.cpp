#include "gui/desktop/planning/rule_list_view.hpp"

#include "core/model/error.hpp"
#include "core/view/wording.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QKeyEvent>
#include <QLineEdit>
#include <QListWidget>
#include <QToolButton>

#include <algorithm>
#include <utility>

namespace shardscope::desktop {
namespace {

QToolButton* add_rule_button(QBoxLayout& row, const char* name, const QString& text, const QString& purpose)
{
    auto* button = new QToolButton;
    button->setObjectName(name);
    button->setText(text);
    button->setToolTip(purpose);
    button->setAccessibleName(purpose);
    row.addWidget(button, 0, Qt::AlignTop);
    return button;
}

} // namespace

RuleListView::RuleListView()
    : list_(new QListWidget), empty_(plain_label("no_rules", tr("None. Right-click a row of the tree to add one."))),
      buttons_(new QWidget), subject_caption_(new QLabel), subject_(new QLineEdit), setting_caption_(new QLabel),
      setting_(new QComboBox), fault_(plain_label("rule_fault")), form_(make_form())
{
    list_->setObjectName("rule_list");
    list_->setAccessibleName(tr("Rules"));
    list_->setUniformItemSizes(true);
    list_->setTextElideMode(Qt::ElideMiddle);
    list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* buttons = new QHBoxLayout(buttons_);
    buttons->setContentsMargins({});
    buttons->setSpacing(2);
    edit_ = add_rule_button(*buttons, "edit_rule", tr("Edit"), tr("Edit the rule"));
    up_ = add_rule_button(*buttons, "raise_rule", "↑", tr("Apply the rule earlier"));
    down_ = add_rule_button(*buttons, "lower_rule", "↓", tr("Apply the rule later"));
    remove_ = add_rule_button(*buttons, "remove_rule", "✕", tr("Remove the rule"));

    auto* row = new QHBoxLayout;
    row->addWidget(empty_, 1);
    row->addWidget(list_, 1);
    row->addWidget(buttons_);
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->addLayout(row);
    column->addWidget(form_);
    column->addWidget(fault_);
    setFocusProxy(list_);
    set_rules({});

    connect(list_, &QListWidget::currentRowChanged, this, &RuleListView::enable_buttons);
    connect(list_, &QListWidget::doubleClicked, this, &RuleListView::start_editing);
    connect(edit_, &QToolButton::clicked, this, &RuleListView::start_editing);
    connect(up_, &QToolButton::clicked, this, [this] { move_current(true); });
    connect(down_, &QToolButton::clicked, this, [this] { move_current(false); });
    connect(remove_, &QToolButton::clicked, this, &RuleListView::remove_current);
}

QWidget* RuleListView::make_form()
{
    subject_->setObjectName("rule_subject");
    subject_caption_->setBuddy(subject_);
    setting_->setObjectName("rule_setting");
    setting_->setEditable(true);
    setting_->setCompleter(nullptr);
    setting_->setInsertPolicy(QComboBox::NoInsert);
    setting_caption_->setBuddy(setting_);
    auto* form = new QWidget;
    auto* row = new QHBoxLayout(form);
    row->setContentsMargins({});
    row->addWidget(subject_caption_);
    row->addWidget(subject_, 3);
    row->addWidget(setting_caption_);
    row->addWidget(setting_, 2);
    connect(add_rule_button(*row, "apply_rule", tr("Apply"), tr("Change the rule")), &QToolButton::clicked, this,
            &RuleListView::finish_editing);
    connect(add_rule_button(*row, "cancel_rule", tr("Cancel"), tr("Leave the rule as it is")), &QToolButton::clicked,
            this, &RuleListView::enable_buttons);
    return form;
}

void RuleListView::set_rules(const std::string& rules)
{
    constexpr int most_shown = 1000;
    if (rules == rules_ && !rules.empty()) {
        return;
    }
    const int row = list_->currentRow();
    rules_ = rules;
    listed_ = list_rules(rules);
    list_->clear();
    const int count = std::min(static_cast<int>(listed_.size()), most_shown);
    for (int position = 0; position < count; ++position) {
        const ListedRule& rule = listed_[position];
        auto* item = new QListWidgetItem(to_qt(rule.phrase), list_);
        item->setToolTip(plain_tooltip(item->text()));
        if (!rule.is_sound) {
            item->setForeground(alert_color(palette()));
        }
    }
    if (std::cmp_less(count, listed_.size())) {
        (new QListWidgetItem(tr("… and more, under Text"), list_))->setFlags(Qt::NoItemFlags);
    }
    list_->setCurrentRow(std::min(std::max(row, 0), count - 1));
    list_->setFixedHeight((std::clamp(count, 1, 4) * std::max(list_->sizeHintForRow(0), fontMetrics().height())) + 8);
    list_->setVisible(count > 0);
    buttons_->setVisible(count > 0);
    empty_->setVisible(count == 0);
    enable_buttons();
}

const ListedRule* RuleListView::current() const
{
    const int row = list_->currentRow();
    return row >= 0 && std::cmp_less(row, listed_.size()) ? &listed_[row] : nullptr;
}

void RuleListView::enable_buttons()
{
    const ListedRule* rule = current();
    edit_->setEnabled(rule != nullptr && !rule->setting_caption.empty());
    up_->setEnabled(rule != nullptr && rule->can_rise);
    down_->setEnabled(rule != nullptr && rule->can_sink);
    remove_->setEnabled(rule != nullptr);
    form_->hide();
    fault_->hide();
}

void RuleListView::start_editing()
{
    const ListedRule* rule = current();
    if (rule == nullptr || rule->setting_caption.empty()) {
        return;
    }
    subject_caption_->setText(to_qt(rule->subject_caption));
    subject_caption_->setVisible(!rule->subject_caption.empty());
    subject_->setText(to_qt(rule->subject));
    subject_->setVisible(!rule->subject_caption.empty());
    setting_caption_->setText(to_qt(rule->setting_caption));
    setting_->clear();
    for (const std::string& choice : rule->choices) {
        setting_->addItem(to_qt(choice));
    }
    setting_->setCurrentIndex(setting_->findText(to_qt(rule->setting)));
    setting_->setEditText(to_qt(rule->setting));
    form_->show();
    setting_->setFocus();
}

void RuleListView::finish_editing()
{
    try {
        const std::string rules = with_rule_edited(rules_, list_->currentRow(), subject_->text().toStdString(),
                                                   setting_->currentText().toStdString());
        list_->setFocus();
        enable_buttons();
        emit changed(to_qt(rules));
    } catch (const Error& error) {
        fault_->setText(to_qt(worded(error, Face::Window)));
        fault_->show();
    }
}

void RuleListView::move_current(bool up)
{
    const int row = list_->currentRow();
    emit changed(to_qt(with_rule_moved(rules_, row, up)));
    list_->setCurrentRow(up ? row - 1 : row + 1);
}

void RuleListView::remove_current()
{
    if (current() != nullptr) {
        emit changed(to_qt(without_rule(rules_, list_->currentRow())));
    }
}

void RuleListView::keyPressEvent(QKeyEvent* event)
{
    // Enter must not go on to start a dialog's job.
    const bool is_enter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (is_enter && form_->isVisible()) {
        finish_editing();
    } else if (is_enter) {
        start_editing();
    } else if (event->key() == Qt::Key_Delete && list_->hasFocus()) {
        remove_current();
    } else {
        QWidget::keyPressEvent(event);
    }
}

} // namespace shardscope::desktop
