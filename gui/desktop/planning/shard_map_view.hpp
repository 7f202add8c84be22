#pragma once

#include "core/view/plan/map_projection.hpp"
#include "gui/desktop/base/chart.hpp"
#include "gui/desktop/document/document.hpp"

#include <functional>

namespace shardscope::desktop {

/// One tensor's saved and wanted shards side by side, both in the colours of the saved ranks. Its parts are the wanted
/// shards.
class ShardMapView : public Chart {
    Q_OBJECT

public:
    using EntryFinder = std::function<std::optional<std::size_t>()>;

    ShardMapView();

    /// Finds the entry and works its maps out in the background. `problem` is a position in the check's problems, to be
    /// pointed at.
    void show_entry(const PlanPreviewPtr& preview, EntryFinder find_entry, std::optional<std::size_t> problem = {});

    /// The saved boxes that are lit.
    [[nodiscard]] const std::vector<Box>& lit() const { return lit_; }

    [[nodiscard]] int part_count() const override;
    [[nodiscard]] QRectF part_rect(int part) const override;

signals:
    void titled(const QString& title);

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] int part_at(QPointF point) const override;

private:
    enum class Side : std::uint8_t { Saved, Wanted };

    struct Picture {
        PlanPreviewPtr preview;
        TensorMaps maps;
        MapProjection saved;
        MapProjection wanted;
        /// Those of this tensor that have a box.
        std::vector<Problem> problems;
    };

    [[nodiscard]] QRectF frame(Side side) const;
    [[nodiscard]] std::vector<QRectF> rects_of(Side side, const Box& box) const;
    void fill(QPainter& painter, Side side, const Box& box, const QColor& color) const;
    void outline(QPainter& painter, Side side, const std::vector<Box>& boxes) const;
    void draw_captions(QPainter& painter, Side side) const;
    void draw_borders(QPainter& painter, Side side) const;
    void draw_ranks(QPainter& painter, Side side) const;
    void draw_problems(QPainter& painter) const;

    Picture picture_;
    std::vector<Box> lit_;
    LatestRequest mapping_;
};

} // namespace shardscope::desktop
