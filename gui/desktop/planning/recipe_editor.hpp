#pragma once

#include "core/session/reshard_fields.hpp"

#include <QWidget>

#include <functional>

class QCheckBox;
class QComboBox;
class QGridLayout;
class QLineEdit;
class QPlainTextEdit;
class QToolButton;

namespace shardscope::desktop {

class RuleListView;

/// The mesh, the preset, the cut, the rules, the target and further sources, for the Plan tab and the job dialogs.
class RecipeEditor : public QWidget {
    Q_OBJECT

public:
    /// Click is any change that is whole at once.
    enum class Field : std::uint8_t { Mesh, Preset, Cut, Rules, Rename, Click };

    explicit RecipeEditor(const QString& mesh_placeholder);

    [[nodiscard]] const ReshardFields& fields() const { return fields_; }
    /// Does not emit `edited`.
    void set_fields(const ReshardFields& fields);
    /// For a restore, which has no mesh, preset or cut.
    void hide_layout_fields();
    void add_placeholders(const std::vector<std::string>& paths);

signals:
    void edited(shardscope::desktop::RecipeEditor::Field field);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void add_rules_row(QGridLayout* grid);
    void add_target_row(QGridLayout* grid);
    void add_rename_row(QGridLayout* grid);
    /// A button for a file and one for a folder, named `name` and `_file` or `_folder`.
    QLayout* make_choosers(const QString& name, const QString& title,
                           const std::function<void(const QString&)>& chosen);
    void take_target();
    /// Shows and emits the changed recipe, unless the fields are none.
    void change(const std::function<Recipe(Recipe)>& changed);
    void take(Field field, std::string& value, const QString& text);

    ReshardFields fields_;
    QLineEdit* mesh_;
    QComboBox* preset_;
    QComboBox* cut_;
    QPlainTextEdit* rules_;
    RuleListView* phrases_;
    QToolButton* as_text_;
    QLineEdit* like_;
    QCheckBox* strict_;
    QLineEdit* rename_;
};

} // namespace shardscope::desktop
