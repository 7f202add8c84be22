#pragma once

#include "core/view/tree/details.hpp"
#include "gui/desktop/document/document.hpp"

#include <QWidget>

class QComboBox;
class QPushButton;

namespace shardscope::desktop {

class DetailsView;
class TreemapView;

/// The Node tab: facts about the current row and its checkpoint and, for a folder, where its bytes are.
class NodePage : public QWidget {
    Q_OBJECT

public:
    explicit NodePage(Document& document);

    void show_node(NodeId node);

signals:
    void node_activated(shardscope::NodeId node);

private:
    QWidget* make_map_pane();
    void go_to(NodeId node);
    void show_details();
    void show_map();

    Document& document_;
    NodeId node_ = root_node;
    DetailsView* details_;
    TreemapView* map_;
    QComboBox* grouping_;
    QPushButton* up_;
    QWidget* map_pane_;
    /// Of the current node; empty until it is worked out.
    Breakdowns breakdowns_;
    LatestRequest summing_;
};

} // namespace shardscope::desktop
