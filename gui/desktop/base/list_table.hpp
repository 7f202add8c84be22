#pragma once

#include <QHeaderView>
#include <QTableView>

#include <algorithm>
#include <initializer_list>

namespace shardscope::desktop {

/// Makes a table look and act like a list with columns.
inline void set_up_as_list(QTableView& table)
{
    table.setShowGrid(false);
    table.setWordWrap(false);
    table.setTabKeyNavigation(false);
    table.setTextElideMode(Qt::ElideMiddle);
    table.setSelectionBehavior(QAbstractItemView::SelectRows);
    table.verticalHeader()->hide();
    table.verticalHeader()->setDefaultSectionSize(table.fontMetrics().height() + 8);
    table.horizontalHeader()->setHighlightSections(false);
    table.horizontalHeader()->setDefaultAlignment(Qt::AlignLeft | Qt::AlignVCenter);
}

/// For more columns than fit: those in `first` lead, in that order, and the others are scrolled to.
inline void lead_with(QTableView& table, std::initializer_list<int> first)
{
    QHeaderView* header = table.horizontalHeader();
    int place = 0;
    for (const int column : first) {
        header->moveSection(header->visualIndex(column), place++);
    }
    header->setStretchLastSection(true);
    header->setResizeContentsPrecision(50);
    table.setHorizontalScrollMode(QAbstractItemView::ScrollPerPixel);
}

/// Makes each column as wide as the rows around those on show need, within reason.
inline void fit_columns(QTableView& table)
{
    const int widest = 50 * table.fontMetrics().horizontalAdvance(u'x');
    for (int column = 0; column < table.horizontalHeader()->count(); ++column) {
        table.resizeColumnToContents(column);
        table.setColumnWidth(column, std::min(table.columnWidth(column), widest) + 8);
    }
}

} // namespace shardscope::desktop
