#pragma once

#include "core/session/job_order.hpp"

#include <QWidget>

#include <functional>

class QDialog;
class QPushButton;

namespace shardscope::desktop {

/// The foot of a job's dialog: it starts the job, or gives it away as a command, Python, a recipe or a plan.
class OrderButtons : public QWidget {
    Q_OBJECT

public:
    /// Accepts and rejects `dialog`, and is its default.
    OrderButtons(QDialog* dialog, const QString& verb);

    /// With an order that has no plan, only Cancel works.
    void set_order(JobOrder order);

signals:
    void ordered(const shardscope::JobOrder& order);
    void plan_requested(const shardscope::JobOrder& order, const QString& file);
    void recipe_requested(const shardscope::JobOrder& order, const QString& file);

private:
    void add_export(const QString& name, const QString& text, const std::function<void()>& perform);

    JobOrder order_;
    QPushButton* start_ = nullptr;
    QList<QPushButton*> exports_;
};

} // namespace shardscope::desktop
