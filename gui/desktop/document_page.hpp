#pragma once

#include "gui/desktop/tree/survey_bar.hpp"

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
    /// The window's own; the page gives each a button.
    struct Commands {
        QMenu* presets = nullptr;
        QAction* scan = nullptr;
        QAction* verify = nullptr;
        QAction* skip_damaged = nullptr;
        QAction* copy_command = nullptr;
        QAction* copy_python = nullptr;
    };

    DocumentPage(Document& document, const Commands& commands);

    void start(SurveyBar::Task task) { survey_bar_->start(task); }
    void focus_filter();
    void focus_tree();

signals:
    /// A position in Whereabouts::steps.
    void step_requested(int step);

private:
    QWidget* make_tree_pane(const Commands& commands);
    QTabWidget* make_tabs();
    QWidget* make_rank_picker();
    /// Selects a row, clearing a filter that hides it.
    void go_to(NodeId node);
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
    SurveyBar* survey_bar_;
};

} // namespace shardscope::desktop
