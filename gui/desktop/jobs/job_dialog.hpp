#pragma once

#include "core/session/fixing.hpp"
#include "gui/desktop/document/document.hpp"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;

namespace shardscope::desktop {

class OrderButtons;
class PlanPage;
class RecipeEditor;

/// Asks where a restore, a reshard or a conversion goes and how it is cut, and shows the plan of what has been typed so
/// far.
class JobDialog : public QDialog {
    Q_OBJECT

public:
    enum class Kind : std::uint8_t { Restore, Reshard, Convert };

    JobDialog(Kind kind, const Document& document, const QString& destination, QWidget* parent);

    [[nodiscard]] OrderButtons* buttons() const { return buttons_; }

private:
    void add_destination_fields(QFormLayout* form);
    void add_format_fields(QFormLayout* form);
    void add_conversion_fields(QFormLayout* form);
    QWidget* make_editor();
    [[nodiscard]] QString destination() const;
    void update_order();
    [[nodiscard]] JobForm typed_form() const;
    void take_fix(const Fix& fix);

    Snapshot state_;
    /// As the dialog opened, but for the rank memory and what fixes leave out. The widgets hold the rest.
    JobForm form_;
    QLineEdit* destination_;
    QCheckBox* overwrite_;
    QCheckBox* verify_;
    /// A conversion has the last three of these, and any other job the first two.
    QComboBox* format_ = nullptr;
    QCheckBox* one_of_tied_ = nullptr;
    QComboBox* layout_ = nullptr;
    QComboBox* dtype_ = nullptr;
    QLineEdit* config_ = nullptr;
    RecipeEditor* editor_ = nullptr;
    PlanPage* plan_;
    OrderButtons* buttons_ = nullptr;
    LatestRequest planning_;
};

} // namespace shardscope::desktop
