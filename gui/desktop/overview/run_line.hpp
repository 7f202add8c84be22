#pragma once

#include "core/view/overview/run_trace.hpp"
#include "gui/desktop/base/chart.hpp"

namespace shardscope::desktop {

/// Draws a RunTrace: its curves over a line of steps, which are its parts.
class RunLine : public Chart {
    Q_OBJECT

public:
    /// `open` is the step that the window shows.
    explicit RunLine(int open);

    void show_trace(RunTrace trace);
    [[nodiscard]] const RunTrace& trace() const { return trace_; }

    [[nodiscard]] int part_count() const override { return static_cast<int>(trace_.steps.size()); }
    [[nodiscard]] QRectF part_rect(int part) const override;

signals:
    void step_activated(int step);

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    void draw_curves(QPainter& painter, double top, double bottom) const;
    void draw_labels(QPainter& painter, double top) const;

    int open_;
    RunTrace trace_;
};

} // namespace shardscope::desktop
