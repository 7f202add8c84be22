#include "gui/desktop/jobs/form_view.hpp"

#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QCheckBox>
#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QSpinBox>

#include <algorithm>
#include <cstddef>

namespace shardscope::desktop {
namespace {

using FormKind = FormField::Kind;

/// The characters of labels after which a row of ticks goes on in another line.
constexpr std::size_t tick_line_length = 72;

bool has_same_control(const FormField& shown, FormField wanted)
{
    wanted.value = shown.value;
    wanted.label = wanted.kind == FormKind::Note ? shown.label : wanted.label;
    return shown == wanted;
}

void show_field_value(QWidget* control, const FormField& field)
{
    const QSignalBlocker quiet(control);
    const QString value = to_qt(field.value);
    if (auto* box = qobject_cast<QComboBox*>(control)) {
        box->setCurrentIndex(box->findData(value));
    } else if (auto* tick = qobject_cast<QCheckBox*>(control)) {
        tick->setChecked(!value.isEmpty());
    } else if (auto* spin = qobject_cast<QSpinBox*>(control); spin != nullptr && spin->value() != value.toInt()) {
        spin->setValue(value.toInt());
    } else if (auto* edit = qobject_cast<QLineEdit*>(control); edit != nullptr && edit->text() != value) {
        edit->setText(value);
    } else if (auto* note = qobject_cast<QLabel*>(control)) {
        note->setText(to_qt(field.label));
    }
}

} // namespace

FormView::FormView()
{
    (new QVBoxLayout(this))->setContentsMargins({});
}

void FormView::show_fields(const std::vector<FormField>& fields)
{
    const bool is_same = std::ranges::equal(fields_, fields, has_same_control);
    fields_ = fields;
    if (!is_same) {
        rebuild();
    }
    for (std::size_t i = 0; i < fields_.size(); ++i) {
        show_field_value(controls_[i], fields_[i]);
    }
}

void FormView::rebuild()
{
    const QWidget* focused = window()->focusWidget();
    const QString focus = sheet_ == nullptr                             ? "name"
                          : focused != nullptr && isAncestorOf(focused) ? focused->objectName()
                                                                        : "";
    if (sheet_ != nullptr) {
        sheet_->hide();
        sheet_->deleteLater();
    }
    sheet_ = new QWidget(this);
    controls_.clear();
    auto* form = new QFormLayout(sheet_);
    form->setContentsMargins({});
    QHBoxLayout* line = nullptr;
    std::size_t length = 0;
    for (std::size_t i = 0; i < fields_.size(); ++i) {
        const FormField& field = fields_[i];
        const bool goes_on = i > 0 && !field.row.empty() && fields_[i - 1].row == field.row;
        length += field.label.size() + 4;
        if (!goes_on || (field.kind == FormKind::Tick && length > tick_line_length)) {
            line = new QHBoxLayout;
            line->addStretch();
            form->addRow(plain_label({}, goes_on ? QString() : to_qt(field.row)), line);
            qobject_cast<QLabel*>(form->labelForField(line))->setWordWrap(false);
            length = field.label.size() + 4;
        }
        const auto add = [line](QWidget* widget, int stretch) {
            line->insertWidget(line->count() - 1, widget, stretch);
        };
        if (!field.label.empty() && field.kind != FormKind::Tick && field.kind != FormKind::Note) {
            QLabel* label = plain_label({}, to_qt(field.label));
            label->setWordWrap(false);
            add(label, 0);
        }
        QWidget* control = controls_.emplace_back(make_control(field));
        control->setObjectName(to_qt(field.name));
        control->setAccessibleName(to_qt(field.row + ' ' + field.label).trimmed());
        add(control,
            field.kind == FormKind::Path || field.kind == FormKind::Text || field.kind == FormKind::Note ? 1 : 0);
        if (field.kind == FormKind::Path) {
            add(make_browse_button(field, Choose::Folder), 0);
            add(make_browse_button(field, Choose::Address), 0);
        } else if (!field.label.empty()) {
            line->insertSpacing(line->count() - 1, 10);
        }
    }
    layout()->addWidget(sheet_);
    sheet_->show();
    if (auto* control = focus.isEmpty() ? nullptr : sheet_->findChild<QWidget*>(focus)) {
        control->setFocus();
    }
}

QWidget* FormView::make_control(const FormField& field)
{
    const auto report = [this, name = field.name](const QString& value) { emit edited(name, value.toStdString()); };
    switch (field.kind) {
    case FormKind::Tick: {
        auto* tick = new QCheckBox(plain_caption(to_qt(field.label)));
        connect(tick, &QCheckBox::toggled, this, [report](bool is_on) { report(is_on ? "true" : ""); });
        return tick;
    }
    case FormKind::Number: {
        auto* spin = new QSpinBox;
        spin->setRange(field.least, field.most);
        connect(spin, &QSpinBox::valueChanged, this, [report](int number) { report(QString::number(number)); });
        return spin;
    }
    case FormKind::Text: {
        auto* edit = new QLineEdit;
        connect(edit, &QLineEdit::textChanged, this, report);
        return edit;
    }
    case FormKind::Note: return plain_label({});
    case FormKind::Choice:
    case FormKind::Path: break;
    }
    auto* box = new QComboBox;
    for (const auto& [value, label] : field.choices) {
        box->addItem(to_qt(label), to_qt(value));
    }
    if (field.label.empty()) {
        box->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
        box->setMinimumContentsLength(30);
    }
    connect(box, &QComboBox::currentIndexChanged, this, [report, box] { report(box->currentData().toString()); });
    return box;
}

QWidget* FormView::make_browse_button(const FormField& field, Choose what)
{
    auto* browse = new QPushButton(what == Choose::Address ? tr("Address…") : tr("Browse…"));
    browse->setObjectName((what == Choose::Address ? "address_" : "browse_") + to_qt(field.name));
    browse->setAutoDefault(false);
    connect(browse, &QPushButton::clicked, this, [this, what, name = field.name, title = to_qt(field.row)] {
        choose_path(this, what, title,
                    [this, name](const QString& folder) { emit edited(name, to_path(folder).string()); });
    });
    return browse;
}

} // namespace shardscope::desktop
