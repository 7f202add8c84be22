#pragma once

#include "gui/desktop/document/document.hpp"

#include <QWidget>

class QCheckBox;

namespace shardscope::desktop {

class ElidedLabel;
class ValuesView;

/// The Values tab: the current row's values and, for a quantised weight, the choice between those and its codes.
class ValuesTab : public QWidget {
    Q_OBJECT

public:
    explicit ValuesTab(Document& document);

    void show_node(NodeId node);

private:
    Document& document_;
    NodeId node_ = root_node;
    QWidget* quantised_;
    ElidedLabel* caption_;
    QCheckBox* stored_;
    ValuesView* values_;
};

} // namespace shardscope::desktop
