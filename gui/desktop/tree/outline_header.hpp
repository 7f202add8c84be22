#pragma once

#include "gui/desktop/tree/outline_model.hpp"

#include <QHeaderView>

class QMenu;
class QToolButton;

namespace shardscope::desktop {

/// The titles of the tree. A click sorts. It shows the most telling columns that leave the names enough room, unless
/// the person has chosen otherwise in its menu, which its Columns button opens.
class OutlineHeader : public QHeaderView {
    Q_OBJECT

public:
    explicit OutlineHeader(OutlineModel& model);

    /// Chooses the columns for a tree of that width.
    void fit(int room);
    void add_column_choices(QMenu& menu);
    void add_sort_choices(QMenu& menu);

protected:
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    void offer_columns(QPoint where);
    void place_button();
    void sort_by(Column column);
    [[nodiscard]] int width_of(Column column) const;
    [[nodiscard]] bool has_cells(Column column) const;

    OutlineModel& model_;
    QToolButton* columns_;
    int room_ = 0;
    std::map<Column, bool> chosen_;
    std::map<Column, int> dragged_widths_;
    bool is_fitting_ = false;
};

} // namespace shardscope::desktop
