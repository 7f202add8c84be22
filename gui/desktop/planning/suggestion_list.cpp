#include "gui/desktop/planning/suggestion_list.hpp"

#include "core/plan/messages.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QPushButton>

namespace shardscope::desktop {

SuggestionList::SuggestionList(Document& document) : document_(document)
{
    auto* column = new QVBoxLayout(this);
    column->setContentsMargins({});
    column->setSpacing(2);
    hide();
    connect(&document, &Document::planned, this, &SuggestionList::search);
    connect(&document, &Document::settings_changed, this, [this] {
        searching_.drop();
        setEnabled(false);
    });
}

void SuggestionList::search(const PlanPreviewPtr& preview)
{
    searching_.start([preview] { return preview ? preview->suggestions() : std::vector<Suggestion>(); },
                     [this](const std::vector<Suggestion>& suggestions) { list(suggestions); },
                     // The plan's own problems say what is wrong.
                     [this](const QString& /*sentence*/) { list({}); });
}

void SuggestionList::list(const std::vector<Suggestion>& suggestions)
{
    constexpr std::size_t most_shown = 3;
    qDeleteAll(findChildren<QWidget*>(Qt::FindDirectChildrenOnly));
    // Each counts on those before it, so its button takes them too.
    std::vector<Edit> renames;
    for (const Suggestion& suggestion : std::span(suggestions).first(std::min(suggestions.size(), most_shown))) {
        auto* label = new ElidedLabel("suggestion");
        label->set_text((renames.empty() ? tr("Suggestion: %1") : tr("After that, %1"))
                            .arg(to_qt(worded(details_of(suggestion), Face::Window))));
        auto* accept = new QPushButton(renames.empty() ? tr("Accept") : tr("Accept down to here"));
        accept->setObjectName("accept_suggestion");
        renames.insert(renames.end(), suggestion.renames.begin(), suggestion.renames.end());
        connect(accept, &QPushButton::clicked, this, [this, renames] {
            Recipe settings = document_.settings();
            settings.edits.insert(settings.edits.end(), renames.begin(), renames.end());
            document_.set_settings(settings);
        });
        auto* line = new QWidget;
        auto* row = new QHBoxLayout(line);
        row->setContentsMargins({});
        row->addWidget(label, 1);
        row->addWidget(accept);
        layout()->addWidget(line);
    }
    setEnabled(true);
    setVisible(!suggestions.empty());
}

} // namespace shardscope::desktop
