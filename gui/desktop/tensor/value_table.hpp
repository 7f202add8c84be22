#pragma once

#include "core/inspect/values/value_tile.hpp"
#include "gui/desktop/tensor/value_pane.hpp"

class QScrollBar;

namespace shardscope::desktop {

/// The exact text of the elements in view. It is no QTableView, whose rows are counted in 32 bits and cost memory.
class ValueTable : public ValuePane {
    Q_OBJECT

public:
    ValueTable();

    [[nodiscard]] QString hint() const override;
    /// Makes the first element of `place` current, in the middle of the view.
    void go_to(const SliceWindow& place);

protected:
    void forget(bool same_leaf) override;
    void load() override;
    void draw(QPainter& painter) const override;
    [[nodiscard]] QString part_shown() const override;
    [[nodiscard]] QString exactness() const override;

    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// Where the elements are drawn.
    [[nodiscard]] QRect area() const;
    [[nodiscard]] QSize cell_size() const;
    /// The rows and columns that fit whole.
    [[nodiscard]] SliceWindow view() const;

    void scroll_to(std::int64_t top, std::int64_t left);
    void make_current(std::int64_t row, std::int64_t column);
    void describe_current();

    QScrollBar* down_;
    QScrollBar* across_;
    std::int64_t top_ = 0;
    std::int64_t left_ = 0;
    std::int64_t row_ = 0;
    std::int64_t column_ = 0;
    int characters_ = 4;
    QPoint wheel_;
    SliceWindow asked_;
    ValueTile tile_;
    std::vector<ShardWindow> shards_;
};

} // namespace shardscope::desktop
