#pragma once

#include "core/session/intent.hpp"
#include "gui/desktop/base/background.hpp"

#include <QDialog>

#include <string>

class QCheckBox;

namespace shardscope::desktop {

class Banner;
class FormView;
class OrderButtons;
class PlanPage;

/// The form of any intent, and the plan of what it says so far.
class IntentDialog : public QDialog {
    Q_OBJECT

public:
    IntentDialog(const Intent& intent, Snapshot state, IntentRequest request, QWidget* parent);

    [[nodiscard]] OrderButtons* buttons() const { return buttons_; }

signals:
    /// The dialog has closed, since a conflict needs a control that it lacks.
    void handed_over(const shardscope::Recipe& settings, const std::string& option);

private:
    void update_form();
    void show_form(IntentForm form);
    void take_fix(const Fix& fix);
    void fit_height();

    Snapshot state_;
    IntentRequest request_;
    IntentForm form_;
    Banner* obstacle_;
    FormView* view_;
    PlanPage* plan_;
    QCheckBox* details_;
    OrderButtons* buttons_;
    /// Apart, so that the form follows each click while a slow plan is made.
    LatestRequest asking_;
    LatestRequest planning_;
};

} // namespace shardscope::desktop
