#include "gui/desktop/tree/node_page.hpp"

#include "gui/desktop/base/details_view.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/tree/treemap_view.hpp"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>

namespace shardscope::desktop {

NodePage::NodePage(Document& document)
    : document_(document), details_(new DetailsView(tr("Node details"))), map_(new TreemapView),
      grouping_(new QComboBox), up_(new QPushButton(tr("Up"))), map_pane_(make_map_pane())
{
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(map_pane_, 2);
    column->addWidget(details_, 3);
    connect(&document, &Document::selection_changed, this, &NodePage::show_details);
    connect(&document, &Document::survey_changed, this, &NodePage::show_details);
    show_node(root_node);
}

QWidget* NodePage::make_map_pane()
{
    auto* title = new QLabel(tr("Where the bytes are"));
    emphasize(title);
    grouping_->setObjectName("grouping");
    grouping_->setAccessibleName(tr("Group the bytes"));
    grouping_->addItems({tr("by child"), tr("by dtype"), tr("by rank")});
    up_->setObjectName("up");
    up_->setToolTip(tr("Go to the folder above (Backspace in the map)"));
    auto* tools = new QHBoxLayout;
    tools->addWidget(title);
    tools->addWidget(grouping_);
    tools->addStretch();
    tools->addWidget(up_);

    auto* pointed = new ElidedLabel("portion");
    connect(map_, &Chart::described, pointed, [pointed](const QString& sentence) {
        pointed->set_text(sentence.isEmpty() ? tr("Point at a part to read it, and click a child to go there.")
                                             : sentence);
    });
    const auto go_up = [this] { go_to(document_.outline()[node_].parent); };
    connect(up_, &QPushButton::clicked, this, go_up);
    connect(map_, &TreemapView::parent_requested, this, go_up);
    connect(map_, &TreemapView::node_activated, this, &NodePage::go_to);
    connect(grouping_, &QComboBox::currentIndexChanged, this, &NodePage::show_map);

    auto* pane = new QWidget;
    auto* column = new QVBoxLayout(pane);
    column->setContentsMargins(10, 6, 10, 6);
    column->setSpacing(4);
    column->addLayout(tools);
    column->addWidget(map_, 1);
    column->addWidget(pointed);
    return pane;
}

void NodePage::go_to(NodeId node)
{
    emit node_activated(node);
    if (node != node_) { // A filter keeps the tree from following.
        show_node(node);
    }
}

void NodePage::show_node(NodeId node)
{
    node_ = node;
    breakdowns_ = {};
    const OutlineNode& sums = document_.outline()[node];
    const bool has_map = !sums.leaf && sums.size_bytes != 0;
    map_pane_->setVisible(has_map);
    up_->setEnabled(node != root_node);
    show_details();
    show_map();
    summing_.drop();
    if (has_map) {
        summing_.start([opened = document_.opened(), node] { return breakdowns_of(opened->outline, node); },
                       [this](Breakdowns breakdowns) {
                           breakdowns_ = std::move(breakdowns);
                           show_details();
                           show_map();
                       },
                       [this](const QString& sentence) { emit document_.failed(sentence); });
    }
}

void NodePage::show_details()
{
    details_->show_sections(details_of(*document_.survey(), document_.selection(), node_, breakdowns_));
}

void NodePage::show_map()
{
    map_->show_portions(breakdowns_.at(grouping_->currentIndex()).drawn);
}

} // namespace shardscope::desktop
