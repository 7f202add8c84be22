#pragma once

#include "gui/desktop/document.hpp"

#include <QWidget>

class QLabel;
class QLineEdit;
class QMenu;
class QSpinBox;
class QTabWidget;

namespace shardscope::desktop {

class ElidedLabel;
class OutlineModel;
class OutlineView;

/// All that is shown of one document: the tree on the left, the tabs on the right and the plan's summary below.
class DocumentPage : public QWidget {
    Q_OBJECT

public:
    /// The menu and the action are the window's; the page gives each a button.
    DocumentPage(Document& document, QMenu* presets, QAction* copy_command);

    void focus_filter();
    void focus_tree();

private:
    QWidget* make_tree_pane(QMenu* presets);
    QTabWidget* make_tabs();
    QWidget* make_rank_picker();
    void describe_filter();
    void summarize(const PlanPreviewPtr& preview, const QString& fault);

    Document& document_;
    OutlineModel* model_;
    OutlineView* tree_;
    QLineEdit* filter_;
    QSpinBox* rank_ = nullptr;
    PlanPreviewPtr preview_;
    QLabel* hint_;
    ElidedLabel* summary_;
};

} // namespace shardscope::desktop
