#pragma once

#include "core/inspect/reshard_fields.hpp"

#include <QWidget>

class QComboBox;
class QLineEdit;
class QPlainTextEdit;

namespace shardscope::desktop {

/// The mesh, the preset, the cut and the rules, for the Plan tab and the job dialogs.
class RecipeEditor : public QWidget {
    Q_OBJECT

public:
    enum class Field : std::uint8_t { Mesh, Preset, Cut, Rules };

    explicit RecipeEditor(const QString& mesh_placeholder);

    [[nodiscard]] const ReshardFields& fields() const { return fields_; }
    /// Does not emit `edited`.
    void set_fields(const ReshardFields& fields);
    /// For a restore, which has no mesh, preset or cut.
    void hide_layout_fields();

signals:
    void edited(shardscope::desktop::RecipeEditor::Field field);

private:
    void take(Field field, std::string& value, const QString& text);

    ReshardFields fields_;
    QLineEdit* mesh_;
    QComboBox* preset_;
    QComboBox* cut_;
    QPlainTextEdit* rules_;
};

} // namespace shardscope::desktop
