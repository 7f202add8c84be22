#pragma once

#include "gui/desktop/document.hpp"

#include <QTextEdit>

namespace shardscope::desktop {

/// The Node tab: facts about the current row, and about its checkpoint.
class NodePage : public QTextEdit {
    Q_OBJECT

public:
    explicit NodePage(Document& document);

    void show_node(NodeId node);

protected:
    void changeEvent(QEvent* event) override;

private:
    void refresh();

    Document& document_;
    NodeId node_ = root_node;
};

} // namespace shardscope::desktop
