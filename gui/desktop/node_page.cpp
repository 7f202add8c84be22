#include "gui/desktop/node_page.hpp"

#include "core/inspect/details.hpp"
#include "gui/desktop/plain_text.hpp"
#include "gui/desktop/theme.hpp"

#include <QEvent>
#include <QTextTable>

namespace shardscope::desktop {
namespace {

/// QTextCursor::insertText never reads markup.
void append_section(QTextCursor& cursor, const DetailSection& section, const QWidget& page)
{
    QTextCharFormat title;
    title.setFontWeight(QFont::Bold);
    cursor.insertText(to_qt(section.title), title);

    QTextTableFormat grid;
    grid.setBorder(0);
    grid.setCellSpacing(0);
    grid.setCellPadding(2);
    grid.setTopMargin(4);
    grid.setBottomMargin(14);
    grid.setColumnWidthConstraints(
        {QTextLength(QTextLength::PercentageLength, 24), QTextLength(QTextLength::PercentageLength, 76)});
    const QTextTable* table = cursor.insertTable(static_cast<int>(section.facts.size()), 2, grid);
    QTextCharFormat dimmed;
    dimmed.setForeground(dimmed_color(page.palette()));
    int row = 0;
    for (const auto& [label, text] : section.facts) {
        table->cellAt(row, 0).firstCursorPosition().insertText(to_qt(label), dimmed);
        table->cellAt(row++, 1).firstCursorPosition().insertText(to_qt(text), {});
    }
    cursor.movePosition(QTextCursor::End);
}

} // namespace

NodePage::NodePage(Document& document) : document_(document)
{
    setAccessibleName(tr("Node details"));
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTabChangesFocus(true);
    setFrameShape(NoFrame);
    QTextEdit::document()->setDocumentMargin(12);
    connect(&document, &Document::selection_changed, this, &NodePage::refresh);
    refresh();
}

void NodePage::show_node(NodeId node)
{
    node_ = node;
    refresh();
}

void NodePage::changeEvent(QEvent* event)
{
    QTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        refresh();
    }
}

void NodePage::refresh()
{
    clear();
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    for (const DetailSection& section : details_of(document_.outline(), document_.selection(), node_)) {
        append_section(cursor, section, *this);
    }
    cursor.endEditBlock();
    moveCursor(QTextCursor::Start);
}

} // namespace shardscope::desktop
