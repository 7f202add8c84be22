#include "gui/desktop/tensor/value_table.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPainter>
#include <QScrollBar>

#include <cmath>

namespace shardscope::desktop {
namespace {

/// How many indices one step of a scroll bar, which counts in an int, stands for.
std::int64_t scroll_step(std::int64_t size)
{
    return size / (std::int64_t{1} << 30U) + 1;
}

void set_bar(QScrollBar& bar, IndexRange seen, std::int64_t size)
{
    const QSignalBlocker quiet(bar);
    const std::int64_t step = scroll_step(size);
    bar.setRange(0, static_cast<int>((size - seen.count + step - 1) / step));
    bar.setPageStep(static_cast<int>((seen.count + step - 1) / step));
    bar.setValue(static_cast<int>((seen.first + step - 1) / step));
    bar.setVisible(bar.maximum() > 0);
}

struct Loaded {
    ValueTile tile;
    std::vector<ShardWindow> shards;
    int characters = 0;
};

Loaded load_tile(const LeafSlice& subject, const SliceWindow& window)
{
    Loaded loaded{read_tile(subject, window), shards_in(subject, window)};
    for (std::int64_t row = window.rows.first; row < window.rows.end(); ++row) {
        for (std::int64_t column = window.columns.first; column < window.columns.end(); ++column) {
            loaded.characters = std::max(loaded.characters, static_cast<int>(loaded.tile.text(row, column).size()));
        }
    }
    return loaded;
}

} // namespace

ValueTable::ValueTable()
    : ValuePane("value_table", tr("Table of the values")), down_(new QScrollBar(Qt::Vertical, this)),
      across_(new QScrollBar(Qt::Horizontal, this))
{
    connect(down_, &QScrollBar::valueChanged, this,
            [this](int value) { scroll_to(value * scroll_step(subject().slice.rows()), left_); });
    connect(across_, &QScrollBar::valueChanged, this,
            [this](int value) { scroll_to(top_, value * scroll_step(subject().slice.columns())); });

    auto* place = new QLineEdit;
    place->setPlaceholderText(tr("Go to row, column"));
    place->setFixedWidth(fontMetrics().horizontalAdvance(place->placeholderText()) + 40);
    add_tool(place, "go_to", tr("A row and a column, such as 100, 7; -1 is the last"));
    connect(place, &QLineEdit::returnPressed, this, [this, place] {
        const ValueSlice& slice = subject().slice;
        if (const auto found = parse_place(slice, place->text().toStdString())) {
            go_to(*found);
            setFocus();
        } else {
            emit described(tr("Give a row up to %1 and a column up to %2, with a comma between them.")
                               .arg(slice.rows() - 1)
                               .arg(slice.columns() - 1));
        }
    });
}

QString ValueTable::hint() const
{
    return tr("Arrows move, and Ctrl+C copies the current value.");
}

QString ValueTable::part_shown() const
{
    const ValueSlice& slice = subject().slice;
    return to_qt(slice.subscript(slice.whole())) + (slice.is_transposed() ? ".T" : "");
}

QString ValueTable::exactness() const
{
    return tile_.holds(view().rows.first, view().columns.first) ? tr("Exact") : tr("Reading…");
}

QSize ValueTable::cell_size() const
{
    const int characters = std::max<int>(characters_, QString::number(subject().slice.columns()).size());
    return {fontMetrics().horizontalAdvance('0') * characters + 12, fontMetrics().height() + 5};
}

QRect ValueTable::area() const
{
    const int header = fontMetrics().horizontalAdvance(QString::number(subject().slice.rows())) + 16;
    const int bar = down_->sizeHint().width() + 1;
    return rect().adjusted(header, caption_height() + cell_size().height(), -bar, -bar);
}

SliceWindow ValueTable::view() const
{
    return subject().slice.moved({{top_, std::max(area().height() / cell_size().height(), 1)},
                                  {left_, std::max(area().width() / cell_size().width(), 1)}},
                                 0, 0);
}

void ValueTable::forget(bool same_leaf)
{
    tile_ = {};
    asked_ = {};
    if (!same_leaf || row_ >= subject().slice.rows() || column_ >= subject().slice.columns()) {
        top_ = left_ = row_ = column_ = 0;
        characters_ = 4;
    }
}

void ValueTable::load()
{
    const SliceWindow seen = view();
    const auto with_margin = [](IndexRange range) {
        return IndexRange{range.first - range.count - 1, 3 * range.count + 2};
    };
    asked_ = subject().slice.moved({with_margin(seen.rows), with_margin(seen.columns)}, 0, 0);
    read([window = asked_](const LeafSlice& slice, const WorkOptions& /*options*/) { return load_tile(slice, window); },
         [this](Loaded loaded) {
             const bool was_in_view = view().columns.contains(column_) && view().rows.contains(row_);
             tile_ = std::move(loaded.tile);
             shards_ = std::move(loaded.shards);
             characters_ = std::max(characters_, loaded.characters);
             if (was_in_view) {
                 make_current(row_, column_);
             } else {
                 scroll_to(top_, left_);
             }
         });
}

void ValueTable::scroll_to(std::int64_t top, std::int64_t left)
{
    top_ = top;
    left_ = left;
    const SliceWindow seen = view();
    top_ = seen.rows.first;
    left_ = seen.columns.first;
    const ValueSlice& slice = subject().slice;
    set_bar(*down_, seen.rows, slice.rows());
    set_bar(*across_, seen.columns, slice.columns());
    // A part of one more row and column shows.
    const SliceWindow drawn = slice.moved({{top_, seen.rows.count + 1}, {left_, seen.columns.count + 1}}, 0, 0);
    if (!asked_.rows.contains(drawn.rows) || !asked_.columns.contains(drawn.columns)) {
        reload();
    }
    update();
}

void ValueTable::make_current(std::int64_t row, std::int64_t column)
{
    row_ = std::clamp<std::int64_t>(row, 0, subject().slice.rows() - 1);
    column_ = std::clamp<std::int64_t>(column, 0, subject().slice.columns() - 1);
    const SliceWindow seen = view();
    scroll_to(std::clamp(top_, row_ - seen.rows.count + 1, row_),
              std::clamp(left_, column_ - seen.columns.count + 1, column_));
    describe_current();
}

void ValueTable::go_to(const SliceWindow& place)
{
    top_ = place.rows.first - view().rows.count / 2;
    left_ = place.columns.first - view().columns.count / 2;
    make_current(place.rows.first, place.columns.first);
}

void ValueTable::describe_current()
{
    const SliceWindow place{{row_, 1}, {column_, 1}};
    emit described(tile_.holds(row_, column_) ? to_qt(subject().slice.subscript(place) + " = " +
                                                      tile_.text(row_, column_) + describe_holders(shards_, place))
                                              : QString());
}

void ValueTable::draw(QPainter& painter) const
{
    const SliceWindow seen = view();
    const QRect all = area();
    const QSize each = cell_size();
    const std::int64_t rows = std::min(seen.rows.count + 1, subject().slice.rows() - seen.rows.first);
    const std::int64_t columns = std::min(seen.columns.count + 1, subject().slice.columns() - seen.columns.first);
    const auto write = [&](const QRect& box, const QColor& color, const QString& text) {
        painter.setPen(color);
        painter.drawText(box.adjusted(0, 0, -6, 0), Qt::AlignRight | Qt::AlignVCenter, text);
    };
    painter.setClipRect(0, 0, all.right(), all.bottom());
    painter.fillRect(0, all.top() - each.height(), width(), each.height(), palette().window());
    painter.fillRect(0, all.top(), all.left(), height(), palette().window());
    for (int c = 0; c < columns; ++c) {
        write({all.topLeft() + QPoint(c * each.width(), -each.height()), each}, dimmed_color(palette()),
              subject().slice.across ? QString::number(seen.columns.first + c) : QString());
    }
    for (int r = 0; r < rows; ++r) {
        const std::int64_t row = seen.rows.first + r;
        const int y = all.top() + r * each.height();
        write({0, y, all.left(), each.height()}, dimmed_color(palette()), QString::number(row));
        for (int c = 0; c < columns; ++c) {
            const std::int64_t column = seen.columns.first + c;
            const QRect box(QPoint(all.left() + c * each.width(), y), each);
            const bool is_current = row == row_ && column == column_;
            painter.fillRect(box, palette().color(is_current     ? QPalette::Highlight
                                                  : row % 2 == 1 ? QPalette::AlternateBase
                                                                 : QPalette::Base));
            if (!tile_.holds(row, column)) {
                continue;
            }
            QColor color = palette().color(QPalette::Text);
            if (!tile_.is_finite(row, column)) {
                color = alert_color(palette());
                painter.setPen(QPen(color, 2));
                painter.drawRect(box.adjusted(1, 1, -1, -1));
            }
            write(box, is_current ? palette().color(QPalette::HighlightedText) : color, to_qt(tile_.text(row, column)));
        }
    }
    painter.setClipRect(all);
    painter.setPen(QPen(dimmed_color(palette()), 1, Qt::DashLine));
    for (const ShardWindow& shard : shards_) {
        const auto& [down, across] = shard.window;
        if (tile_.holds(seen.rows.first, seen.columns.first)) {
            painter.drawRect(all.left() + int(across.first - seen.columns.first) * each.width(),
                             all.top() + int(down.first - seen.rows.first) * each.height(),
                             int(across.count) * each.width(), int(down.count) * each.height());
        }
    }
}

void ValueTable::resizeEvent(QResizeEvent* /*event*/)
{
    const int bar = down_->sizeHint().width();
    down_->setGeometry(width() - bar - 1, caption_height(), bar, height() - caption_height() - bar - 1);
    across_->setGeometry(1, height() - bar - 1, width() - bar - 2, bar);
    scroll_to(top_, left_);
}

void ValueTable::wheelEvent(QWheelEvent* event)
{
    constexpr int per_line = 40;
    wheel_ += event->modifiers().testFlag(Qt::ShiftModifier) ? event->angleDelta().transposed() : event->angleDelta();
    scroll_to(top_ - wheel_.y() / per_line, left_ - wheel_.x() / per_line);
    wheel_ = {wheel_.x() % per_line, wheel_.y() % per_line};
}

void ValueTable::mousePressEvent(QMouseEvent* event)
{
    if (area().contains(event->pos())) {
        const QPoint at = event->pos() - area().topLeft();
        make_current(top_ + at.y() / cell_size().height(), left_ + at.x() / cell_size().width());
    }
}

void ValueTable::keyPressEvent(QKeyEvent* event)
{
    if (event->matches(QKeySequence::Copy) && tile_.holds(row_, column_)) {
        QGuiApplication::clipboard()->setText(to_qt(tile_.text(row_, column_)));
        return;
    }
    const bool to_corner = event->modifiers().testFlag(Qt::ControlModifier);
    switch (event->key()) {
    case Qt::Key_Up: return make_current(row_ - 1, column_);
    case Qt::Key_Down: return make_current(row_ + 1, column_);
    case Qt::Key_Left: return make_current(row_, column_ - 1);
    case Qt::Key_Right: return make_current(row_, column_ + 1);
    case Qt::Key_PageUp: return make_current(row_ - view().rows.count, column_);
    case Qt::Key_PageDown: return make_current(row_ + view().rows.count, column_);
    case Qt::Key_Home: return make_current(to_corner ? 0 : row_, 0);
    case Qt::Key_End: return make_current(to_corner ? subject().slice.rows() : row_, subject().slice.columns());
    default: ValuePane::keyPressEvent(event);
    }
}

} // namespace shardscope::desktop
