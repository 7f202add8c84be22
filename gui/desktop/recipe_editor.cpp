#include "gui/desktop/recipe_editor.hpp"

#include "core/plan/layout_presets.hpp"
#include "gui/desktop/plain_text.hpp"

#include <QComboBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPlainTextEdit>

namespace shardscope::desktop {

RecipeEditor::RecipeEditor(const QString& mesh_placeholder)
    : mesh_(new QLineEdit), preset_(new QComboBox), cut_(new QComboBox), rules_(new QPlainTextEdit)
{
    mesh_->setPlaceholderText(mesh_placeholder);
    preset_->addItem(tr("none"), "");
    for (const LayoutPreset& preset : layout_presets()) {
        preset_->addItem(to_qt(preset.name), to_qt(preset.name));
    }
    cut_->addItem(tr("ceiling (PyTorch)"), "");
    cut_->addItem(tr("balanced (NumPy)"), "balanced");
    cut_->addItem(tr("exact (JAX)"), "exact");
    cut_->setToolTip(tr("10 rows over 4 ranks: ceiling gives 3 3 3 1, balanced gives 3 3 2 2, and exact refuses"));
    rules_->setTabChangesFocus(true);
    rules_->setPlaceholderText(tr("Optional, one on each line:   shard *.mlp.*=-,tp   fused *qkv=0:64,16,16   "
                                  "place *layers.1=pp:1   per-rank rng=keep"));
    rules_->setToolTip(plain_tooltip(to_qt(rules_help())));
    const auto fit_rules = [this] {
        rules_->setFixedHeight((std::clamp(rules_->blockCount(), 2, 5) * fontMetrics().lineSpacing()) + 12);
    };
    fit_rules();
    connect(rules_, &QPlainTextEdit::blockCountChanged, this, fit_rules);

    auto* grid = new QGridLayout(this);
    grid->setContentsMargins({});
    const auto add = [&](QWidget* field, const char* name, const QString& caption, int row, int column, int span) {
        auto* label = new QLabel(caption);
        label->setBuddy(field);
        field->setObjectName(name);
        grid->addWidget(label, row, column);
        grid->addWidget(field, row, column + 1, 1, span);
    };
    add(mesh_, "mesh", tr("&Mesh"), 0, 0, 1);
    add(preset_, "preset", tr("Prese&t"), 0, 2, 1);
    add(cut_, "cut", tr("C&ut"), 0, 4, 1);
    add(rules_, "rules", tr("&Rules"), 1, 0, 5);
    grid->setColumnStretch(1, 1);
    setFocusProxy(mesh_);

    connect(mesh_, &QLineEdit::textChanged, this, [this] { take(Field::Mesh, fields_.mesh, mesh_->text()); });
    connect(preset_, &QComboBox::currentIndexChanged, this,
            [this] { take(Field::Preset, fields_.preset, preset_->currentData().toString()); });
    connect(cut_, &QComboBox::currentIndexChanged, this,
            [this] { take(Field::Cut, fields_.cut, cut_->currentData().toString()); });
    connect(rules_, &QPlainTextEdit::textChanged, this,
            [this] { take(Field::Rules, fields_.rules, rules_->toPlainText()); });
}

void RecipeEditor::hide_layout_fields()
{
    for (QLabel* label : findChildren<QLabel*>()) {
        if (label->buddy() == mesh_ || label->buddy() == preset_ || label->buddy() == cut_) {
            label->hide();
            label->buddy()->hide();
        }
    }
    rules_->setPlaceholderText(tr("Optional, one on each line:   root model   cast *=bfloat16   max-shard-size 2GB"));
    setFocusProxy(rules_);
}

void RecipeEditor::take(Field field, std::string& value, const QString& text)
{
    value = text.toStdString();
    emit edited(field);
}

void RecipeEditor::set_fields(const ReshardFields& fields)
{
    const QSignalBlocker quiet(this);
    mesh_->setText(to_qt(fields.mesh));
    preset_->setCurrentIndex(preset_->findData(to_qt(fields.preset)));
    cut_->setCurrentIndex(std::max(0, cut_->findData(to_qt(fields.cut))));
    rules_->setPlainText(to_qt(fields.rules));
    fields_ = fields;
}

} // namespace shardscope::desktop
