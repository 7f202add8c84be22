#pragma once

#include "core/view/plan/fixes.hpp"
#include "gui/desktop/document/document.hpp"
#include "gui/desktop/planning/recipe_editor.hpp"

class QLabel;

namespace shardscope::desktop {

class PlanPage;

/// The editor of a document's recipe, above the plan that follows from it.
class PlanTab : public QWidget {
    Q_OBJECT

public:
    explicit PlanTab(Document& document);

    [[nodiscard]] PlanPage* page() const { return page_; }

private:
    QWidget* make_file_bar();
    void take_fields(RecipeEditor::Field field);
    void show_fields();
    void show_plan();
    void find_fixes();
    void take_fix(const Fix& fix);

    Document& document_;
    RecipeEditor* editor_;
    QLabel* file_note_;
    QWidget* file_bar_;
    PlanPage* page_;
    PlanPreviewPtr preview_;
    QString plan_fault_;
    /// Why the fields are not a recipe. While it is set, the document has the last one that they were.
    QString typing_fault_;
    bool is_typing_ = false;
    /// For `plan_fault_`.
    std::vector<Fix> fixes_;
    LatestRequest finding_;
    LatestRequest fixing_;
};

} // namespace shardscope::desktop
