#include "gui/desktop/source_bar.hpp"

#include "core/view/source_text.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QStyle>

#include <string>

namespace shardscope::desktop {

SourceBar::SourceBar(QAction* join_ranks)
    : notes_(plain_label("notes")), whole_(new QPushButton(tr("Open the whole"))), join_(button_for(join_ranks))
{
    constexpr int icon_size = 18;
    auto* icon = new QLabel;
    icon->setPixmap(style()->standardIcon(QStyle::SP_MessageBoxInformation).pixmap(icon_size));
    whole_->setObjectName("open_whole");
    connect(whole_, &QPushButton::clicked, this, [this] { emit open_requested(whole_path_); });
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins(2, 0, 0, 0);
    row->addWidget(icon);
    row->addWidget(notes_, 1);
    row->addWidget(whole_);
    row->addWidget(join_);
    hide();
}

void SourceBar::show_checkpoint(const OpenCheckpoint& opened)
{
    constexpr qsizetype longest_line = 400; // The Node tab has the notes in full.
    const int joined_ranks = opened.merge.empty() ? 0 : opened.apart->checkpoint().mesh.ranks();
    QStringList lines;
    for (const std::string& note : source_notes(opened.source->checkpoint(), joined_ranks, Face::Window)) {
        const QString line = to_qt(note);
        lines << (line.size() > longest_line ? line.left(longest_line) + "…" : line);
    }
    notes_->setText(lines.join('\n'));
    whole_path_ = opened.around.whole ? to_qt(opened.around.whole->path.text()) : QString();
    whole_->setVisible(!whole_path_.isEmpty());
    join_->setVisible(opened.can_join);
    setVisible(!lines.isEmpty());
}

} // namespace shardscope::desktop
