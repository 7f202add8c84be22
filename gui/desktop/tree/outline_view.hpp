#pragma once

#include "gui/desktop/tree/outline_model.hpp"

#include <QTreeView>

#include <optional>
#include <set>

namespace shardscope::desktop {

class OutlineDelegate;
class OutlineHeader;

/// The tree. A click on a box toggles its row, or all selected rows if it is one of them; so does the space bar.
class OutlineView : public QTreeView {
    Q_OBJECT

public:
    explicit OutlineView(OutlineModel& model);

    /// The middle of a row's box, in the viewport.
    [[nodiscard]] QPoint box_center(const QModelIndex& index) const { return box_rect(index).center(); }
    [[nodiscard]] QRect handle_rect(const QModelIndex& index) const;
    /// All that the current row stands for, or else the root.
    [[nodiscard]] std::vector<NodeId> current_nodes() const;
    /// Makes `node` current, and takes it out of any fold that hides it.
    void reveal(NodeId node);
    /// Puts the paths of the selected rows on the clipboard, one on each line.
    void copy_paths();

signals:
    void current_node_changed(shardscope::NodeId node);

protected:
    void resizeEvent(QResizeEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void dataChanged(const QModelIndex& first, const QModelIndex& last, const QList<int>& roles) override;

private:
    [[nodiscard]] QRect box_rect(const QModelIndex& index) const;
    bool press_box(const QMouseEvent& event);
    [[nodiscard]] std::vector<NodeId> selected_nodes() const;
    void toggle_selected();
    void open_folders();
    void keep_place();
    void select_row(NodeId node);

    OutlineModel& model_;
    OutlineDelegate* delegate_;
    OutlineHeader* header_;
    std::set<NodeId> open_;
    bool keeps_folders_ = false;
    /// Set while repeats fold or unfold: where the view was scrolled to.
    std::optional<int> kept_scroll_;
    /// Whether `current_` has been announced, but waits for a row of its own.
    bool is_revealing_ = false;
    NodeId current_ = root_node;
    bool box_pressed_ = false;
};

} // namespace shardscope::desktop
