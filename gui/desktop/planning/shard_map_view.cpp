#include "gui/desktop/planning/shard_map_view.hpp"

#include "core/model/text.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QPainter>
#include <QRegion>

#include <algorithm>

namespace shardscope::desktop {
namespace {

constexpr double margin = 3;
constexpr double arrow_width = 28;

/// At least `least` pixels each way, so that one shard among thousands can be seen.
QRectF visible(const QRectF& rect, double least)
{
    const double x = std::max(0.0, least - rect.width()) / 2;
    const double y = std::max(0.0, least - rect.height()) / 2;
    return rect.adjusted(-x, -y, x, y);
}

QRect snapped(const QRectF& rect)
{
    return {rect.topLeft().toPoint(), rect.bottomRight().toPoint() - QPoint(1, 1)};
}

QString cell_label(const MapCell& cell, const QFontMetrics& metrics, double room)
{
    const QString numbers = to_qt(describe_ranks(cell.ranks));
    const QString full =
        (cell.ranks.size() == 1 ? ShardMapView::tr("rank %1") : ShardMapView::tr("ranks %1")).arg(numbers);
    for (const QString& label : {full, numbers}) {
        if (metrics.horizontalAdvance(label) + 6 <= room) {
            return label;
        }
    }
    return QString::number(cell.ranks.front()) + (cell.ranks.size() == 1 ? "" : "…");
}

} // namespace

ShardMapView::ShardMapView() : Chart("shard_map", tr("Saved and new shards of the tensor"))
{
    setMinimumSize(240, 110);
}

void ShardMapView::show_entry(const PlanPreviewPtr& preview, EntryFinder find_entry, std::optional<std::size_t> problem)
{
    mapping_.start(
        [preview, find = std::move(find_entry)] {
            Picture picture{preview};
            if (const auto entry = find()) {
                picture.maps = tensor_maps(preview->plan(), *entry, preview->checkpoints());
                picture.saved = {picture.maps.saved, picture.maps.wanted};
                picture.wanted = {picture.maps.wanted, picture.maps.saved};
                picture.problems = problems_within(*preview, picture.maps);
            }
            return picture;
        },
        [this, problem](Picture picture) {
            release_in_background(std::exchange(picture_, std::move(picture)).preview);
            lit_.clear();
            const auto& cells = picture_.maps.wanted.cells;
            auto cell = cells.begin() + static_cast<std::ptrdiff_t>(picture_.maps.usual_cell());
            const auto box = problem ? picture_.preview->check().problems[*problem].box : std::nullopt;
            if (box && box->lies_within(picture_.maps.wanted.shape)) {
                cell = std::ranges::find_if(cells, [&](const MapCell& each) { return overlaps(each.box, *box); });
            }
            emit titled(to_qt(picture_.maps.title));
            point_at(static_cast<int>(cell - cells.begin()));
        },
        [this](const QString& sentence) {
            picture_ = {};
            point_at(-1);
            emit titled(sentence);
        });
}

int ShardMapView::part_count() const
{
    return static_cast<int>(picture_.maps.wanted.cells.size());
}

QRectF ShardMapView::part_rect(int part) const
{
    const auto rects = rects_of(Side::Wanted, picture_.maps.wanted.cells.at(part).box);
    return rects.empty() ? QRectF() : rects.front();
}

int ShardMapView::part_at(QPointF point) const
{
    for (int part = 0; part < part_count(); ++part) {
        if (std::ranges::any_of(rects_of(Side::Wanted, picture_.maps.wanted.cells[part].box),
                                [&](const QRectF& rect) { return rect.contains(point); })) {
            return part;
        }
    }
    return -1;
}

QString ShardMapView::enter(int part)
{
    ShardReading reading = reading_of(picture_.preview->plan(), picture_.maps, part, picture_.preview->checkpoints());
    lit_ = std::move(reading.saved_boxes);
    return to_qt(reading.sentence);
}

QRectF ShardMapView::frame(Side side) const
{
    const double line = fontMetrics().height();
    const double each = (width() - arrow_width - (2 * margin)) / 2;
    return {side == Side::Saved ? margin : margin + each + arrow_width, (2 * line) + margin, each,
            height() - (3 * line) - (2 * margin)};
}

std::vector<QRectF> ShardMapView::rects_of(Side side, const Box& box) const
{
    const QRectF whole = frame(side);
    std::vector<QRectF> rects;
    for (const MapRect& unit : (side == Side::Saved ? picture_.saved : picture_.wanted).rects_of(box)) {
        rects.emplace_back(whole.x() + (unit.x * whole.width()), whole.y() + (unit.y * whole.height()),
                           unit.width * whole.width(), unit.height * whole.height());
    }
    return rects;
}

void ShardMapView::fill(QPainter& painter, Side side, const Box& box, const QColor& color) const
{
    for (const QRectF& rect : rects_of(side, box)) {
        painter.fillRect(snapped(rect), color);
    }
}

/// One line around them all, since thousands of boxes with a line each would be a blot.
void ShardMapView::outline(QPainter& painter, Side side, const std::vector<Box>& boxes) const
{
    QRegion outer;
    QRegion inner;
    for (const Box& box : boxes) {
        for (const QRectF& rect : rects_of(side, box)) {
            const QRect core = snapped(visible(rect, 2));
            inner += core;
            outer += core.adjusted(-3, -3, 3, 3);
        }
    }
    for (const QRect& edge : outer - inner) {
        painter.fillRect(edge, palette().text());
    }
}

void ShardMapView::draw_captions(QPainter& painter, Side side) const
{
    const bool is_saved = side == Side::Saved;
    const PlanPreview& preview = *picture_.preview;
    const QRectF whole = frame(side);
    const double line = fontMetrics().height();
    const auto write = [&](double top, const QString& text) {
        painter.drawText(QRectF(whole.x(), top, whole.width(), line), Qt::AlignLeft,
                         fontMetrics().elidedText(text, Qt::ElideRight, static_cast<int>(whole.width())));
    };
    const Mesh& mesh = is_saved ? picture_.maps.saved_mesh : preview.plan().target.mesh;
    painter.setPen(palette().color(QPalette::Text));
    write(0, (is_saved ? tr("Saved on %1") : tr("New on %1")).arg(to_qt(printable(describe(mesh)))));
    painter.setPen(with_alpha(palette().color(QPalette::Text), 185));
    write(line, to_qt((is_saved ? picture_.maps.saved : picture_.maps.wanted).caption));
    if (is_saved || part_count() > 0) {
        write(whole.bottom() + margin,
              is_saved ? to_qt(picture_.saved.legend()) : tr("colour: the saved rank it is from"));
    }
}

void ShardMapView::draw_borders(QPainter& painter, Side side) const
{
    const QRectF whole = frame(side);
    painter.setPen(with_alpha(palette().color(QPalette::Text), 170));
    painter.drawRect(snapped(whole).adjusted(0, 0, -1, -1));
    for (const MapCell& cell : (side == Side::Saved ? picture_.maps.saved : picture_.maps.wanted).cells) {
        for (const QRectF& rect : rects_of(side, cell.box)) {
            if (std::min(rect.width(), rect.height()) >= 4) {
                painter.drawRect(snapped(rect.intersected(whole.adjusted(0, 0, -1, -1))));
            }
        }
    }
}

/// Of every cell that has room, and of a sample of those that have not.
void ShardMapView::draw_ranks(QPainter& painter, Side side) const
{
    const QFontMetrics metrics = fontMetrics();
    const QRectF whole = frame(side);
    std::vector<QRectF> taken;
    painter.setPen(palette().color(QPalette::Text));
    for (const MapCell& cell : (side == Side::Saved ? picture_.maps.saved : picture_.maps.wanted).cells) {
        for (const QRectF& rect : rects_of(side, cell.box)) {
            if (std::ranges::any_of(taken, [&](const QRectF& used) { return used.contains(rect.center()); })) {
                continue;
            }
            const QString label = cell_label(cell, metrics, rect.width());
            QRectF place(0, 0, metrics.horizontalAdvance(label) + 2, metrics.height() - 3);
            place.moveCenter(rect.center());
            if (!rect.contains(place)) {
                if (!whole.contains(place)) {
                    continue;
                }
                taken.push_back(place.adjusted(-place.width(), -2 * place.height(), place.width(), 2 * place.height()));
            }
            painter.fillRect(place.adjusted(-1, 0, 1, 0), with_alpha(palette().color(QPalette::Base), 225));
            painter.drawText(place, Qt::AlignCenter | Qt::TextDontClip, label);
        }
    }
}

void ShardMapView::draw_problems(QPainter& painter) const
{
    const QColor alert = alert_color(palette());
    for (const Problem& problem : picture_.problems) {
        for (const QRectF& exact : rects_of(Side::Wanted, *problem.box)) {
            const QRectF rect = visible(exact, 5);
            painter.fillRect(rect, QBrush(alert, Qt::BDiagPattern));
            painter.setPen(QPen(alert, 2));
            painter.drawRect(rect);
            const QString word = to_qt(name_of(problem.kind));
            QRectF tag(0, 0, fontMetrics().horizontalAdvance(word) + 8, fontMetrics().height());
            tag.moveCenter(rect.center());
            tag.moveRight(std::max(rect.right(), frame(Side::Wanted).left() + tag.width()));
            painter.fillRect(tag, alert);
            painter.setPen(palette().color(QPalette::Base));
            painter.drawText(tag, Qt::AlignCenter, word);
        }
    }
}

void ShardMapView::draw(QPainter& painter) const
{
    const TensorMaps& maps = picture_.maps;
    if (maps.title.empty()) {
        return;
    }
    const int ranks = picture_.preview->traffic.saved.ranks();
    for (const MapCell& cell : maps.saved.cells) {
        fill(painter, Side::Saved, cell.box, rank_color(palette(), cell.ranks.front(), ranks));
    }
    for (const Transfer& transfer : maps.transfers) {
        fill(painter, Side::Wanted, transfer.to, rank_color(palette(), transfer.from_rank, ranks));
    }
    for (const Side side : {Side::Saved, Side::Wanted}) {
        draw_captions(painter, side);
        draw_borders(painter, side);
    }
    if (pointed() >= 0) {
        outline(painter, Side::Saved, lit_);
        outline(painter, Side::Wanted, {maps.wanted.cells[pointed()].box});
    }
    const QRectF saved = frame(Side::Saved);
    const double y = pointed() >= 0 ? part_rect(pointed()).center().y() : saved.center().y();
    painter.drawText(QRectF(saved.right(), y - 10, arrow_width, 20), Qt::AlignCenter, "▶");
    draw_problems(painter);
    draw_ranks(painter, Side::Saved);
    draw_ranks(painter, Side::Wanted);
}

} // namespace shardscope::desktop
