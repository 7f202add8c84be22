#include "gui/desktop/base/details_view.hpp"

#include "gui/desktop/base/plain_text.hpp"
#include "gui/desktop/base/theme.hpp"

#include <QEvent>
#include <QScrollBar>
#include <QTextTable>

namespace shardscope::desktop {
namespace {

QTextTable* insert_grid(QTextCursor& cursor, std::size_t rows, std::size_t columns, const QList<QTextLength>& widths)
{
    QTextTableFormat grid;
    grid.setBorder(0);
    grid.setCellSpacing(0);
    grid.setCellPadding(2);
    grid.setTopMargin(4);
    grid.setBottomMargin(10);
    grid.setWidth(QTextLength(QTextLength::PercentageLength, 100));
    grid.setColumnWidthConstraints(widths);
    return cursor.insertTable(static_cast<int>(rows), static_cast<int>(columns), grid);
}

/// QTextCursor::insertText never reads markup.
void append_section(QTextCursor& cursor, const DetailSection& section, const QPalette& palette)
{
    QTextCharFormat title;
    title.setFontWeight(QFont::Bold);
    cursor.insertText(to_qt(section.title), title);
    QTextCharFormat dimmed;
    dimmed.setForeground(dimmed_color(palette));
    if (!section.table.empty()) {
        const QTextTable* table = insert_grid(cursor, section.table.size(), section.table.front().size(), {});
        for (int row = 0; row < table->rows(); ++row) {
            for (int column = 0; column < table->columns(); ++column) {
                table->cellAt(row, column)
                    .firstCursorPosition()
                    .insertText(to_qt(section.table[row][column]), row == 0 ? dimmed : QTextCharFormat());
            }
        }
        cursor.movePosition(QTextCursor::End);
    }
    if (!section.facts.empty()) {
        const QTextTable* table = insert_grid(
            cursor, section.facts.size(), 2,
            {QTextLength(QTextLength::PercentageLength, 26), QTextLength(QTextLength::PercentageLength, 74)});
        int row = 0;
        for (const auto& [label, text] : section.facts) {
            table->cellAt(row, 0).firstCursorPosition().insertText(to_qt(label), dimmed);
            table->cellAt(row++, 1).firstCursorPosition().insertText(to_qt(text), {});
        }
        cursor.movePosition(QTextCursor::End);
    }
}

} // namespace

DetailsView::DetailsView(const QString& accessible_name)
{
    setAccessibleName(accessible_name);
    setReadOnly(true);
    setUndoRedoEnabled(false);
    setTabChangesFocus(true);
    setFrameShape(NoFrame);
    document()->setDocumentMargin(12);
}

void DetailsView::show_sections(std::vector<DetailSection> sections)
{
    const bool same_subject =
        !sections.empty() && !sections_.empty() && sections.front().title == sections_.front().title;
    const int scrolled = same_subject ? verticalScrollBar()->value() : 0;
    sections_ = std::move(sections);
    write();
    verticalScrollBar()->setValue(scrolled);
}

void DetailsView::changeEvent(QEvent* event)
{
    QTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        write();
    }
}

void DetailsView::write()
{
    clear();
    QTextCursor cursor(document());
    cursor.beginEditBlock();
    for (const DetailSection& section : sections_) {
        append_section(cursor, section, palette());
    }
    cursor.endEditBlock();
    moveCursor(QTextCursor::Start);
}

} // namespace shardscope::desktop
