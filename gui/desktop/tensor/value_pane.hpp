#pragma once

#include "core/inspect/values/value_scale.hpp"
#include "gui/desktop/base/stoppable_request.hpp"

#include <QBasicTimer>
#include <QWidget>

namespace shardscope::desktop {

/// One way of looking at a slice, under a caption that names it and says how exact it is. It reads only while shown.
class ValuePane : public QWidget {
    Q_OBJECT

public:
    ValuePane(const QString& name, const QString& accessible_name);
    ~ValuePane() override;

    /// A subject with no source clears it.
    void show_slice(const LeafSlice& subject);

    /// Its own controls, for the owner to place.
    [[nodiscard]] QWidget* tools() const { return tools_; }
    [[nodiscard]] QString status() const;
    /// How to use it, in a line.
    [[nodiscard]] virtual QString hint() const = 0;

signals:
    /// Says in words what is pointed at; empty if nothing is.
    void described(const QString& sentence);

protected:
    [[nodiscard]] const LeafSlice& subject() const { return subject_; }
    [[nodiscard]] bool is_reading() const { return request_.is_running(); }
    [[nodiscard]] int caption_height() const { return fontMetrics().height() + 8; }
    [[nodiscard]] int tick_room(double length, bool across) const;
    void add_tool(QWidget* tool, const QString& name, const QString& tip);

    /// Stops any reading, and calls load() now or when next shown.
    void reload();

    /// Runs `work(subject, options)` off the GUI thread. A failure takes the place of the drawing.
    template <typename Work, typename Done>
    void read(const Work& work, const Done& done)
    {
        request_.start([work, subject = subject_](const WorkOptions& options) { return work(subject, options); },
                       [this, done](auto&& result) {
                           done(std::forward<decltype(result)>(result));
                           update();
                       },
                       [this](const QString& sentence) {
                           fault_ = sentence;
                           update();
                       });
        progress_.start(200, this);
    }

    /// Drops what was shown of the former subject, which was another slice of the same tensor if `same_leaf`.
    virtual void forget(bool same_leaf) = 0;
    virtual void load() = 0;
    virtual void draw(QPainter& painter) const = 0;
    /// What follows the leaf's name in the caption.
    [[nodiscard]] virtual QString part_shown() const = 0;
    [[nodiscard]] virtual QString exactness() const = 0;

    /// Labels an edge of `area`. Beside it, fractions count from the top unless `rising`.
    void draw_ticks(QPainter& painter, const QRectF& area, Qt::Edge edge, const std::vector<AxisTick>& ticks,
                    bool rising = true) const;

    void paintEvent(QPaintEvent* event) override;
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;
    void timerEvent(QTimerEvent* event) override;

private:
    LeafSlice subject_;
    QWidget* tools_;
    QString fault_;
    bool stale_ = false;
    QBasicTimer progress_;
    StoppableRequest request_;
};

} // namespace shardscope::desktop
