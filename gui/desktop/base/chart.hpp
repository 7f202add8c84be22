#pragma once

#include <QWidget>

namespace shardscope::desktop {

/// A picture of numbered parts, one of which is pointed at with the mouse or the arrow keys.
class Chart : public QWidget {
    Q_OBJECT

public:
    Chart(const QString& name, const QString& accessible_name);

    [[nodiscard]] virtual int part_count() const = 0;
    /// In the widget's coordinates.
    [[nodiscard]] virtual QRectF part_rect(int part) const = 0;

signals:
    /// Says in words what is pointed at; empty if nothing is.
    void described(const QString& sentence);

protected:
    /// -1 for none.
    [[nodiscard]] int pointed() const { return pointed_; }
    void point_at(int part);

    /// Called when `part` comes to be pointed at.
    virtual QString enter(int part) = 0;
    virtual void draw(QPainter& painter) const = 0;
    [[nodiscard]] virtual int part_at(QPointF point) const;
    /// How many parts Down moves on.
    [[nodiscard]] virtual int row_length() const { return 1; }

    void paintEvent(QPaintEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    int pointed_ = -1;
};

} // namespace shardscope::desktop
