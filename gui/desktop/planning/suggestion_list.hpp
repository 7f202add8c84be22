#pragma once

#include "core/plan/suggestions.hpp"
#include "gui/desktop/document/document.hpp"

#include <QWidget>

namespace shardscope::desktop {

/// The renames that would match missing leaves in a document's plan, each with a button. Hidden if there are none.
class SuggestionList : public QWidget {
    Q_OBJECT

public:
    explicit SuggestionList(Document& document);

private:
    void search(const PlanPreviewPtr& preview);
    void list(const std::vector<Suggestion>& suggestions);

    Document& document_;
    LatestRequest searching_;
};

} // namespace shardscope::desktop
