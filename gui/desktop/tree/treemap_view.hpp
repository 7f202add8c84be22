#pragma once

#include "core/view/tree/breakdown.hpp"
#include "gui/desktop/base/chart.hpp"

namespace shardscope::desktop {

/// The parts of a folder, with areas by their bytes. A click or Enter goes into a part, and Backspace back out.
class TreemapView : public Chart {
    Q_OBJECT

public:
    TreemapView();

    void show_portions(std::vector<Portion> portions);

    [[nodiscard]] int part_count() const override { return static_cast<int>(tiles_.size()); }
    [[nodiscard]] QRectF part_rect(int part) const override;

signals:
    void node_activated(shardscope::NodeId node);
    void parent_requested();

protected:
    QString enter(int part) override;
    void draw(QPainter& painter) const override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    void lay_out();
    void activate(int part);

    std::vector<Portion> portions_;
    std::vector<Tile> tiles_;
};

} // namespace shardscope::desktop
