#pragma once

#include "core/view/values/value_picture.hpp"
#include "gui/desktop/tensor/value_pane.hpp"

class QCheckBox;
class QComboBox;
class QTimer;
class QToolButton;

namespace shardscope::desktop {

/// A slice as a heat map or, if it is a vector, a line plot, with zoom and pan.
class ValuePlot : public ValuePane {
    Q_OBJECT

public:
    ValuePlot();

    [[nodiscard]] QString hint() const override;
    /// The part of the slice that is in view.
    [[nodiscard]] const SliceWindow& view() const { return view_; }
    /// Where the cells are drawn.
    [[nodiscard]] QRectF area() const;

signals:
    /// The person asks for the table at this place.
    void activated(const shardscope::SliceWindow& place);

protected:
    void forget(bool same_leaf) override;
    void load() override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] QString part_shown() const override;
    [[nodiscard]] QString exactness() const override;

    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] bool is_line() const { return subject().slice.is_vector(); }
    /// A single column is plotted from left to right.
    [[nodiscard]] bool is_turned() const { return subject().slice.columns() == 1; }
    [[nodiscard]] bool is_current() const { return picture_ && picture_->grid->window() == view_; }
    [[nodiscard]] GridSize room(int pixels_each) const;
    [[nodiscard]] PictureStyle chosen_style() const;
    [[nodiscard]] QRectF rect_of(const SliceWindow& window) const;
    [[nodiscard]] QRectF cell_rect(int cell) const;

    void load_exact();
    void take(std::shared_ptr<const ValuePicture> picture);
    void restyle();
    void look_at(const SliceWindow& window);
    void zoom(double factor, QPointF about);
    void zoom_at_pointed(double factor);
    void pan(const SliceWindow& from, QPointF pixels);
    void seek();
    void point_at(int cell);
    void point_at(QPointF point);
    void step(QPoint direction);

    void draw_heat_map(QPainter& painter) const;
    void draw_numbers(QPainter& painter) const;
    void draw_line(QPainter& painter) const;
    void draw_shards(QPainter& painter) const;
    void draw_marks(QPainter& painter) const;
    void draw_axes(QPainter& painter) const;

    QComboBox* shading_;
    QCheckBox* logarithmic_;
    QToolButton* seek_ = nullptr;
    QTimer* resting_;
    SliceWindow view_;
    /// While the view is being read, that of an earlier one.
    std::shared_ptr<const ValuePicture> picture_;
    /// The room that there was when the latest reading began.
    QSizeF read_for_;
    int pointed_ = -1;
    /// Where in the widget the person last pointed. It outlasts the cells.
    std::optional<QPointF> anchor_;
    /// Set while it zooms, step by step, to the most striking element.
    bool seeking_ = false;
    SliceWindow dragged_view_;
    QPointF dragged_from_;
};

} // namespace shardscope::desktop
