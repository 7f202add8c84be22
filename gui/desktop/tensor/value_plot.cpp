#include "gui/desktop/tensor/value_plot.hpp"

#include "gui/desktop/base/plain_text.hpp"

#include <QCheckBox>
#include <QComboBox>
#include <QKeyEvent>
#include <QTimer>
#include <QToolButton>

#include <cmath>

namespace shardscope::desktop {
namespace {

/// A cell of one pixel would be too easy to miss.
constexpr int cell_pixels = 2;
constexpr int mark_pixels = 18;

using PicturePtr = std::shared_ptr<const ValuePicture>;

PicturePtr shared_picture(ValueGrid grid, PictureStyle style, GridSize marks)
{
    return std::make_shared<ValuePicture>(picture_of(std::make_shared<ValueGrid>(std::move(grid)), style, marks));
}

} // namespace

ValuePlot::ValuePlot()
    : ValuePane("value_plot", tr("Picture of the values")), shading_(new QComboBox),
      logarithmic_(new QCheckBox(tr("Log"))), resting_(new QTimer(this))
{
    shading_->addItems({tr("Extremes"), tr("Magnitudes"), tr("Means")});
    add_tool(shading_, "shading", tr("Which number colours a cell that holds several"));
    add_tool(logarithmic_, "log_scale", tr("Logarithmic scale, so that outliers do not wash out the rest"));
    connect(shading_, &QComboBox::currentIndexChanged, this, &ValuePlot::restyle);
    connect(logarithmic_, &QCheckBox::toggled, this, &ValuePlot::restyle);

    const auto add_button = [this](const QString& text, const QString& name, const QString& tip, auto action) {
        auto* button = new QToolButton;
        button->setText(text);
        add_tool(button, name, tip);
        connect(button, &QToolButton::clicked, this, action);
        return button;
    };
    add_button("−", "zoom_out", tr("Zoom out (-)"), [this] { zoom_at_pointed(2); });
    add_button("+", "zoom_in", tr("Zoom in (+)"), [this] { zoom_at_pointed(0.5); });
    add_button(tr("All"), "zoom_all", tr("Show the whole slice (0)"), [this] { look_at(subject().slice.whole()); });
    seek_ = add_button(tr("Peak"), "seek",
                       tr("Zoom to the first NaN or infinity in view, or else the greatest outlier (P)"),
                       [this] { seek(); });

    resting_->setSingleShot(true);
    resting_->setInterval(120);
    connect(resting_, &QTimer::timeout, this, &ValuePlot::reload);
}

QString ValuePlot::hint() const
{
    return tr("Scroll or +/− to zoom, drag or Shift+arrows to pan, double-click for the table.");
}

QString ValuePlot::part_shown() const
{
    return to_qt(subject().slice.subscript(view_)) + (subject().slice.is_transposed() ? ".T" : "");
}

QString ValuePlot::exactness() const
{
    return is_current() ? to_qt(picture_->grid->status()) : tr("Reading…");
}

GridSize ValuePlot::room(int pixels_each) const
{
    const int across = static_cast<int>(area().width()) / pixels_each;
    return {is_line() ? across : static_cast<int>(area().height()) / pixels_each, across};
}

PictureStyle ValuePlot::chosen_style() const
{
    return {static_cast<Shading>(shading_->currentIndex()), logarithmic_->isChecked()};
}

void ValuePlot::forget(bool same_leaf)
{
    const ValueSlice& slice = subject().slice;
    // Stepping through another dimension keeps the zoom.
    if (!same_leaf || !picture_ || picture_->grid->slice.down != slice.down ||
        picture_->grid->slice.across != slice.across) {
        view_ = slice.whole();
        anchor_.reset();
    }
    picture_.reset();
    seeking_ = false;
    point_at(-1);
    shading_->setVisible(!is_line());
}

void ValuePlot::load()
{
    resting_->stop();
    read_for_ = area().size();
    read(
        [view = view_, cells = room(cell_pixels), marks = room(mark_pixels),
         style = chosen_style()](const LeafSlice& slice, const WorkOptions& options) {
            auto grid = sampled_grid(slice, view, cells, options);
            return shared_picture(grid ? *std::move(grid) : exact_grid(slice, view, cells, options), style, marks);
        },
        [this](const PicturePtr& picture) {
            const bool is_worse = picture->grid->sampled && is_current() && !picture_->grid->sampled;
            if (!is_worse) {
                take(picture);
            }
            if (picture->grid->sampled) {
                load_exact();
            }
        });
}

void ValuePlot::load_exact()
{
    read(
        [view = view_, cells = room(cell_pixels), marks = room(mark_pixels),
         style = chosen_style()](const LeafSlice& slice, const WorkOptions& options) {
            return shared_picture(exact_grid(slice, view, cells, options), style, marks);
        },
        [this](const PicturePtr& picture) { take(picture); });
}

void ValuePlot::take(PicturePtr picture)
{
    picture_ = std::move(picture);
    const ValueCell& total = picture_->grid->total;
    seek_->setText(total.has_nan ? tr("NaN") : total.is_all_finite() ? tr("Peak") : tr("Inf"));
    point_at(anchor_.value_or(QPointF()));
    if (seeking_) {
        seek();
    }
}

void ValuePlot::restyle()
{
    if (is_reading() || !is_current()) {
        reload();
        return;
    }
    read(
        [grid = picture_->grid, marks = room(mark_pixels), style = chosen_style()](const auto&... /*unused*/) {
            return std::make_shared<const ValuePicture>(picture_of(grid, style, marks));
        },
        [this](const PicturePtr& picture) { take(picture); });
}

void ValuePlot::look_at(const SliceWindow& window)
{
    seeking_ = false;
    if (window != view_) {
        view_ = window;
        point_at(-1);
        reload();
    }
}

void ValuePlot::zoom(double factor, QPointF about)
{
    const double x = std::clamp((about.x() - area().left()) / area().width(), 0.0, 1.0);
    const double y = std::clamp((about.y() - area().top()) / area().height(), 0.0, 1.0);
    look_at(subject().slice.zoomed(view_, factor, x, is_turned() ? x : y));
}

void ValuePlot::zoom_at_pointed(double factor)
{
    zoom(factor, anchor_.value_or(area().center()));
}

void ValuePlot::pan(const SliceWindow& from, QPointF pixels)
{
    const double x = pixels.x() / area().width();
    const double y = is_turned() ? x : pixels.y() / area().height();
    look_at(subject().slice.moved(from, std::llround(y * double(from.rows.count)),
                                  std::llround(x * double(from.columns.count))));
}

void ValuePlot::seek()
{
    seeking_ = true;
    if (!is_current() || picture_->grid->sampled) {
        return;
    }
    const int cell = picture_->grid->most_striking();
    const SliceWindow closer = subject().slice.around(picture_->grid->window_of(cell));
    if (closer.element_count() < view_.element_count()) {
        look_at(closer);
        seeking_ = true;
    } else {
        seeking_ = false;
        point_at(cell);
    }
}

void ValuePlot::point_at(int cell)
{
    pointed_ = cell;
    if (cell >= 0) {
        anchor_ = cell_rect(cell).center();
    }
    emit described(cell < 0 ? QString() : to_qt(picture_->grid->read_out(cell)));
    update();
}

void ValuePlot::point_at(QPointF point)
{
    anchor_ = area().contains(point) ? std::optional(point) : std::nullopt;
    if (!is_current() || !anchor_) {
        point_at(-1);
        return;
    }
    const ValueGrid& grid = *picture_->grid;
    const auto cell_at = [](double fraction, int cells) { return std::min(int(fraction * cells), cells - 1); };
    const double x = (point.x() - area().left()) / area().width();
    const double y = is_turned() ? x : (point.y() - area().top()) / area().height();
    point_at(cell_at(y, grid.rows.cells()) * grid.columns.cells() + cell_at(x, grid.columns.cells()));
}

void ValuePlot::step(QPoint direction)
{
    if (!is_current()) {
        return;
    }
    const int columns = picture_->grid->columns.cells();
    const int row = pointed_ / columns + (is_turned() ? direction.x() : direction.y());
    const int column = pointed_ % columns + (is_turned() ? 0 : direction.x());
    point_at(pointed_ < 0
                 ? 0
                 : std::clamp(row, 0, picture_->grid->rows.cells() - 1) * columns + std::clamp(column, 0, columns - 1));
}

void ValuePlot::resizeEvent(QResizeEvent* /*event*/)
{
    // A small change is not worth reading a large tensor again: its cells still have more than a pixel each.
    const auto is_near = [](double now, double then) { return now > then * 0.8 && now < then * 1.25; };
    const bool fits = is_near(area().width(), read_for_.width()) && is_near(area().height(), read_for_.height());
    if (!fits && (picture_ || is_reading())) {
        resting_->start();
    }
}

void ValuePlot::wheelEvent(QWheelEvent* event)
{
    if (event->angleDelta().y() != 0) {
        zoom(std::pow(1.5, -event->angleDelta().y() / 120.0), event->position());
    }
}

void ValuePlot::mousePressEvent(QMouseEvent* event)
{
    dragged_view_ = view_;
    dragged_from_ = event->position();
    point_at(event->position());
}

void ValuePlot::mouseMoveEvent(QMouseEvent* event)
{
    if (event->buttons().testFlag(Qt::LeftButton)) {
        pan(dragged_view_, dragged_from_ - event->position());
    }
    point_at(event->position());
}

void ValuePlot::mouseDoubleClickEvent(QMouseEvent* event)
{
    mousePressEvent(event);
    if (pointed_ >= 0) {
        emit activated(picture_->grid->window_of(pointed_));
    }
}

void ValuePlot::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    const QPoint direction(int(key == Qt::Key_Right) - int(key == Qt::Key_Left),
                           int(key == Qt::Key_Down) - int(key == Qt::Key_Up));
    if (!direction.isNull() && event->modifiers().testFlag(Qt::ShiftModifier)) {
        pan(view_, {direction.x() * area().width() / 4, direction.y() * area().height() / 4});
    } else if (!direction.isNull()) {
        step(direction * (event->modifiers().testFlag(Qt::ControlModifier) ? 10 : 1));
    } else if (key == Qt::Key_Plus || key == Qt::Key_Equal || key == Qt::Key_Minus) {
        zoom_at_pointed(key == Qt::Key_Minus ? 2 : 0.5);
    } else if (key == Qt::Key_0 || key == Qt::Key_Home) {
        look_at(subject().slice.whole());
    } else if (key == Qt::Key_P) {
        seek();
    } else if ((key == Qt::Key_Return || key == Qt::Key_Enter) && pointed_ >= 0) {
        emit activated(picture_->grid->window_of(pointed_));
    } else {
        ValuePane::keyPressEvent(event);
    }
}

} // namespace shardscope::desktop
