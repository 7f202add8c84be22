#pragma once

#include "gui/desktop/document.hpp"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLineEdit;
class QPlainTextEdit;

namespace shardscope::desktop {

class PlanPage;

/// A job that has been planned and whose destination has been checked.
struct JobOrder {
    SourcePtr source;
    Recipe recipe;
    PlanPreviewPtr preview;
    QString destination;
    bool overwrite = false;
};

/// Asks where a restore or a reshard goes and how it is cut, and shows the plan of what has been typed so far.
class JobDialog : public QDialog {
    Q_OBJECT

public:
    enum class Kind : std::uint8_t { Restore, Reshard };

    JobDialog(Kind kind, const Document& document, const QString& destination, QWidget* parent);

signals:
    void ordered(const shardscope::desktop::JobOrder& order);

private:
    void add_destination_fields(QFormLayout* form);
    void add_reshard_fields(QFormLayout* form);
    QLayout* make_buttons(const QString& verb);
    [[nodiscard]] QString destination() const;
    void replan();
    void show_order(JobOrder order, const QString& fault);

    OpenCheckpointPtr opened_;
    Recipe recipe_;
    JobOrder order_;
    QLineEdit* destination_;
    QCheckBox* overwrite_;
    /// These three are null for a restore.
    QLineEdit* mesh_ = nullptr;
    QPlainTextEdit* rules_ = nullptr;
    QComboBox* cut_ = nullptr;
    PlanPage* plan_;
    QPushButton* start_ = nullptr;
    QPushButton* copy_ = nullptr;
    LatestRequest planning_;
};

} // namespace shardscope::desktop
