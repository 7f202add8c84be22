#include "gui/desktop/tensor/values_tab.hpp"

#include "core/view/values/shown_leaf.hpp"
#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/tensor/values_view.hpp"

#include <QBoxLayout>
#include <QCheckBox>

namespace shardscope::desktop {

ValuesTab::ValuesTab(Document& document)
    : document_(document), quantised_(new QWidget), caption_(new ElidedLabel("values_caption")),
      stored_(new QCheckBox(tr("Stored codes"))), values_(new ValuesView)
{
    stored_->setObjectName("stored_codes");
    stored_->setToolTip(tr("Show a quantised weight as the file holds it"));
    connect(stored_, &QCheckBox::toggled, this, [this] { show_node(node_); });
    auto* row = new QHBoxLayout(quantised_);
    row->setContentsMargins(6, 4, 4, 0);
    row->addWidget(caption_, 1);
    row->addWidget(stored_);

    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(quantised_);
    column->addWidget(values_, 1);
    show_node(root_node);
}

void ValuesTab::show_node(NodeId node)
{
    node_ = node;
    const auto leaf = document_.outline()[node].leaf;
    if (!leaf) {
        quantised_->hide();
        values_->show_message(tr("Choose a tensor in the tree to see its values."));
        return;
    }
    const ShownLeaf shown = shown_leaf(document_.opened()->real, *leaf, stored_->isChecked(), Face::Window);
    caption_->set_text(to_qt(shown.caption));
    stored_->setVisible(shown.has_codes);
    quantised_->setVisible(!shown.caption.empty());
    values_->show_leaf(shown.source, shown.position);
}

} // namespace shardscope::desktop
