#include "gui/desktop/jobs/intent_dialog.hpp"

#include "gui/desktop/base/banner.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/jobs/form_view.hpp"
#include "gui/desktop/jobs/order_buttons.hpp"
#include "gui/desktop/planning/plan_page.hpp"

#include <QBoxLayout>
#include <QCheckBox>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

namespace shardscope::desktop {

IntentDialog::IntentDialog(const Intent& intent, Snapshot state, IntentRequest request, QWidget* parent)
    : QDialog(parent), state_(std::move(state)), request_(std::move(request)), obstacle_(new Banner("obstacle", false)),
      view_(new FormView), plan_(new PlanPage(state_.maker.opened)),
      details_(new QCheckBox(tr("Show what &moves, in place of the form"))),
      buttons_(new OrderButtons(this, intent.verb))
{
    setWindowTitle(intent.title);
    setAttribute(Qt::WA_DeleteOnClose);
    QLabel* purpose = plain_label("purpose", intent.purpose);
    emphasize(purpose);
    details_->setObjectName("show_plan");
    plan_->show_details(false);
    plan_->set_rank_memory(request_.rank_memory_bytes);
    auto* column = new QVBoxLayout(this);
    column->addWidget(purpose);
    column->addWidget(obstacle_);
    column->addWidget(view_);
    column->addSpacing(6);
    column->addWidget(plan_, 1);
    column->addStretch();
    column->addWidget(details_);
    column->addWidget(buttons_);

    connect(view_, &FormView::edited, this, [this](const std::string& name, const std::string& value) {
        request_.values[name] = value;
        update_form();
    });
    connect(details_, &QCheckBox::toggled, this, [this](bool is_on) {
        view_->setVisible(!is_on);
        plan_->show_details(is_on);
    });
    connect(plan_, &PlanPage::fix_chosen, this, &IntentDialog::take_fix);
    connect(plan_, &PlanPage::rank_memory_changed, this, [this](std::optional<std::uint64_t> size_bytes) {
        request_.rank_memory_bytes = size_bytes;
        update_form();
    });
    resize(820, 520);
    update_form();
}

void IntentDialog::update_form()
{
    // Until the new order is there, the old one is not what the fields say.
    planning_.drop();
    buttons_->set_order({});
    asking_.start([state = state_, request = request_] { return intent_form(state, request); },
                  [this](IntentForm form) { show_form(std::move(form)); },
                  [this](const QString& sentence) { plan_->show_plan(nullptr, sentence); });
}

void IntentDialog::show_form(IntentForm form)
{
    form_ = std::move(form);
    view_->show_fields(form_.fields);
    if (!form_.obstacle.empty()) {
        obstacle_->set_text(to_qt(form_.obstacle));
        plan_->hide();
        details_->hide();
        resize(width(), 0);
        return;
    }
    planning_.start([state = state_, asked = form_] { return order_intent(state, asked); },
                    [this](const OrderAttempt& attempt) {
                        plan_->show_plan(attempt.order.preview, to_qt(attempt.fault), attempt.fixes);
                        buttons_->set_order(attempt.order);
                        fit_height();
                    },
                    [this](const QString& sentence) { plan_->show_plan(nullptr, sentence); });
}

/// A window does not grow by itself for text that wraps. It never shrinks, so that the buttons stay where they are.
void IntentDialog::fit_height()
{
    if (!details_->isChecked()) {
        layout()->activate();
        resize(width(), std::max(height(), layout()->totalHeightForWidth(width())));
    }
}

void IntentDialog::take_fix(const Fix& fix)
{
    if (fix.kind != Fix::Kind::Show) {
        request_ = with_fix(request_, form_, fix);
        update_form();
    } else if (const FormField* field = form_.field_for(fix.option())) {
        details_->setChecked(false);
        view_->findChild<QWidget*>(to_qt(field->name))->setFocus();
    } else {
        reject();
        emit handed_over(settings_to_edit(state_, form_), fix.option());
    }
}

} // namespace shardscope::desktop
