#include "gui/desktop/source_bar.hpp"

#include "core/formats/joining/join.hpp"
#include "core/model/text.hpp"
#include "gui/desktop/base/buttons.hpp"
#include "gui/desktop/base/plain_text.hpp"

#include <QBoxLayout>
#include <QStyle>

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
    constexpr qsizetype most_lines = 3; // The Node tab has all the notes, in full.
    constexpr qsizetype longest_line = 400;
    QStringList lines;
    for (const Notice& note : opened.source->checkpoint().notices) {
        const QString line = to_qt(worded(note.message, Face::Window));
        if (ranks::is_advice_on_joining(note)) {
            lines << (opened.merge.empty()
                          ? tr("Each rank's piece is listed on its own: the files do not say how to join them.")
                          : tr("Some leaves are still listed once for each rank."));
        } else {
            lines << (line.size() > longest_line ? line.left(longest_line) + "…" : line);
        }
    }
    if (!opened.merge.empty()) {
        lines.prepend(tr("The pieces of %1 are shown joined.")
                          .arg(to_qt(count_of(opened.apart->checkpoint().mesh.ranks(), "rank"))));
    }
    notes_->setText(lines.mid(0, most_lines).join('\n'));
    whole_path_ = opened.around.whole ? to_qt(opened.around.whole->path.text()) : QString();
    whole_->setVisible(!whole_path_.isEmpty());
    join_->setVisible(opened.can_join);
    setVisible(!lines.isEmpty());
}

} // namespace shardscope::desktop
