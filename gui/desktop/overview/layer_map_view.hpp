#pragma once

#include "core/view/overview/layer_map.hpp"
#include "core/view/overview/map_layout.hpp"
#include "gui/desktop/base/chart.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace shardscope::desktop {

/// Draws a LayerMap. Its parts are the cells, row by row, of which a range can be chosen.
class LayerMapView : public Chart {
    Q_OBJECT

public:
    LayerMapView();
    ~LayerMapView() override;

    /// The chosen range stays if the grid does.
    void show_map(std::shared_ptr<const LayerMap> map);
    [[nodiscard]] const std::shared_ptr<const LayerMap>& map() const { return map_; }
    [[nodiscard]] const std::optional<CellRange>& chosen() const { return chosen_; }
    /// Outlines the cells of cells_under. A chosen range that has none of them is let go.
    void mark(std::vector<bool> marks);
    [[nodiscard]] const std::vector<bool>& marks() const { return marks_; }
    /// There must be a map.
    [[nodiscard]] MapLayout places() const;

    [[nodiscard]] int part_count() const override;
    [[nodiscard]] QRectF part_rect(int part) const override;

signals:
    void range_chosen(const shardscope::CellRange& range);
    void range_toggled(const shardscope::CellRange& range);

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] int row_length() const override;

    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    [[nodiscard]] std::optional<MapLayout::Hit> hit(const QMouseEvent& event) const;
    [[nodiscard]] CellRange cell_of(int part) const;
    void choose(const CellRange& end, bool extends);
    void read_out();
    void draw_cells(QPainter& painter, const MapLayout& where) const;
    void draw_marks(QPainter& painter, const MapLayout& where) const;
    void draw_margins(QPainter& painter, const MapLayout& where) const;

    std::shared_ptr<const LayerMap> map_;
    std::optional<CellRange> hovered_;
    std::optional<CellRange> chosen_;
    std::vector<bool> marks_;
    CellRange anchor_;
    bool is_dragging_ = false;
};

} // namespace shardscope::desktop
