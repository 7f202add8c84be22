#include "gui/desktop/planning/recipe_editor.hpp"

#include "core/model/error.hpp"
#include "core/plan/spelling/layout_presets.hpp"
#include "gui/desktop/base/file_chooser.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/planning/rule_list_view.hpp"

#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QToolButton>

namespace shardscope::desktop {

RecipeEditor::RecipeEditor(const QString& mesh_placeholder)
    : mesh_(new QLineEdit), preset_(new QComboBox), cut_(new QComboBox), rules_(new QPlainTextEdit),
      phrases_(new RuleListView), as_text_(new QToolButton), like_(new QLineEdit), strict_(new QCheckBox(tr("Strict"))),
      rename_(new QLineEdit)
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
        rules_->setFixedHeight((std::clamp(rules_->blockCount(), 2, 4) * fontMetrics().lineSpacing()) + 12);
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
    add_rules_row(grid);
    add_target_row(grid);
    add_rename_row(grid);
    grid->setSpacing(6);
    grid->setColumnStretch(1, 1);
    setFocusProxy(mesh_);

    connect(mesh_, &QLineEdit::textChanged, this, [this] { take(Field::Mesh, fields_.mesh, mesh_->text()); });
    connect(preset_, &QComboBox::currentIndexChanged, this,
            [this] { take(Field::Preset, fields_.preset, preset_->currentData().toString()); });
    connect(cut_, &QComboBox::currentIndexChanged, this,
            [this] { take(Field::Cut, fields_.cut, cut_->currentData().toString()); });
}

void RecipeEditor::add_rules_row(QGridLayout* grid)
{
    rules_->setObjectName("rules");
    rules_->hide();
    as_text_->setObjectName("rules_as_text");
    as_text_->setText(tr("Text"));
    as_text_->setToolTip(tr("Type the rules as options, one on each line"));
    as_text_->setCheckable(true);
    auto* label = new QLabel(tr("&Rules"));
    label->setBuddy(as_text_);
    label->setMinimumHeight(as_text_->sizeHint().height());
    auto* row = new QHBoxLayout;
    row->addWidget(phrases_, 1);
    row->addWidget(rules_, 1);
    row->addWidget(as_text_, 0, Qt::AlignTop);
    grid->addWidget(label, 1, 0, Qt::AlignTop);
    grid->addLayout(row, 1, 1, 1, 5);

    connect(as_text_, &QToolButton::toggled, this, [this](bool as_text) {
        phrases_->set_rules(fields_.rules);
        phrases_->setVisible(!as_text);
        rules_->setVisible(as_text);
        if (as_text) {
            rules_->setFocus();
        }
    });
    connect(rules_, &QPlainTextEdit::textChanged, this,
            [this] { take(Field::Rules, fields_.rules, rules_->toPlainText()); });
    connect(phrases_, &RuleListView::changed, this, [this](const QString& rules) {
        ReshardFields changed = fields_;
        changed.rules = rules.toStdString();
        set_fields(changed);
        emit edited(Field::Click);
    });
}

void RecipeEditor::add_target_row(QGridLayout* grid)
{
    like_->setObjectName("like");
    like_->setPlaceholderText(tr("Optional: a checkpoint of the model to restore into"));
    like_->setClearButtonEnabled(true);
    strict_->setObjectName("strict");
    strict_->setToolTip(tr("Make a conflict of each saved leaf that the target lacks"));
    auto* label = new QLabel(tr("Tar&get"));
    label->setBuddy(like_);
    auto* row = new QHBoxLayout;
    row->addWidget(like_, 1);
    row->addWidget(strict_);
    row->addLayout(make_choosers("like", tr("Choose the target"), [this](const QString& path) {
        like_->setText(path);
        take_target();
    }));
    grid->addWidget(label, 2, 0);
    grid->addLayout(row, 2, 1, 1, 5);

    // Half a path is not opened.
    connect(like_, &QLineEdit::editingFinished, this, &RecipeEditor::take_target);
    connect(like_, &QLineEdit::textEdited, this, [this](const QString& text) {
        if (text.isEmpty()) {
            take_target();
        }
    });
    connect(strict_, &QCheckBox::clicked, this, [this](bool strict) {
        fields_.strict = strict;
        emit edited(Field::Click);
    });
}

void RecipeEditor::add_rename_row(QGridLayout* grid)
{
    rename_->setObjectName("rename");
    rename_->setPlaceholderText(tr(R"(REGEX=NEW, such as ^module\.=   Enter adds it to the rules)"));
    auto* label = new QLabel(tr("Ren&ame"));
    label->setBuddy(rename_);
    auto* row = new QHBoxLayout;
    row->addWidget(rename_, 1);
    row->addSpacing(12);
    row->addWidget(new QLabel(tr("Add a source")));
    row->addLayout(
        make_choosers("fallback", tr("Add a source for what is missing or a Placeholder"), [this](const QString& path) {
            change([&](Recipe recipe) {
                recipe.fallbacks.push_back({path.toStdString()});
                return recipe;
            });
        }));
    grid->addWidget(label, 3, 0);
    grid->addLayout(row, 3, 1, 1, 5);
    connect(rename_, &QLineEdit::textChanged, this, [this] { take(Field::Rename, fields_.rename, rename_->text()); });
}

QLayout* RecipeEditor::make_choosers(const QString& name, const QString& title,
                                     const std::function<void(const QString&)>& chosen)
{
    auto* row = new QHBoxLayout;
    for (const auto& [kind, ending, text] :
         {std::tuple(Choose::File, "_file", tr("File…")), std::tuple(Choose::Folder, "_folder", tr("Folder…")),
          std::tuple(Choose::Address, "_address", tr("Address…"))}) {
        auto* button = new QPushButton(text);
        button->setObjectName(name + ending);
        button->setToolTip(title);
        button->setAccessibleDescription(title);
        button->setAutoDefault(false);
        connect(button, &QPushButton::clicked, this,
                [this, what = kind, title, chosen] { choose_path(this, what, title, chosen); });
        row->addWidget(button);
    }
    return row;
}

void RecipeEditor::keyPressEvent(QKeyEvent* event)
{
    // In these two fields Enter ends the typing; it must not go on to start a dialog's job.
    const bool is_enter = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (is_enter && focusWidget() == rename_) {
        change([](Recipe recipe) { return recipe; });
    } else if (!is_enter || focusWidget() != like_) {
        QWidget::keyPressEvent(event);
    }
}

void RecipeEditor::take_target()
{
    if (like_->text().toStdString() != fields_.like) {
        strict_->setEnabled(!like_->text().isEmpty());
        take(Field::Click, fields_.like, like_->text());
    }
}

void RecipeEditor::add_placeholders(const std::vector<std::string>& paths)
{
    change([&](Recipe recipe) { return with_placeholders(std::move(recipe), paths); });
}

void RecipeEditor::change(const std::function<Recipe(Recipe)>& changed)
{
    try {
        set_fields(reshard_fields(changed(with_reshard_fields({}, fields_))));
    } catch (const Error&) {
        // The owner meets the same fault, and shows it.
        emit edited(Field::Rules);
        return;
    }
    emit edited(Field::Click);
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
    setFocusProxy(as_text_);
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
    phrases_->set_rules(fields.rules);
    like_->setText(to_qt(fields.like));
    strict_->setChecked(fields.strict);
    strict_->setEnabled(!fields.like.empty());
    rename_->setText(to_qt(fields.rename));
    fields_ = fields;
}

} // namespace shardscope::desktop
