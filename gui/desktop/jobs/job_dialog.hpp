#pragma once

#include "core/session/job_order.hpp"
#include "gui/desktop/document/document.hpp"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;
class QPushButton;

namespace shardscope::desktop {

class PlanPage;
class RecipeEditor;

/// Asks where a restore, a reshard or a conversion goes and how it is cut, and shows the plan of what has been typed so
/// far.
class JobDialog : public QDialog {
    Q_OBJECT

public:
    enum class Kind : std::uint8_t { Restore, Reshard, Convert };

    JobDialog(Kind kind, const Document& document, const QString& destination, QWidget* parent);

signals:
    void ordered(const shardscope::JobOrder& order);
    void save_requested(const shardscope::JobOrder& order, const QString& file);

private:
    void add_destination_fields(QFormLayout* form);
    void add_format_fields(QFormLayout* form);
    void add_conversion_fields(QFormLayout* form);
    QWidget* make_editor();
    QLayout* make_buttons(const QString& verb);
    [[nodiscard]] QString destination() const;
    void update_order();
    void show_order(JobOrder order, const QString& fault);

    Snapshot state_;
    /// As the dialog opened, but for the rank memory. The widgets hold the rest.
    JobForm form_;
    JobOrder order_;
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
    QPushButton* start_ = nullptr;
    QPushButton* copy_ = nullptr;
    QPushButton* save_ = nullptr;
    LatestRequest planning_;
};

} // namespace shardscope::desktop
