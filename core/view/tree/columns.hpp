#pragma once

#include "core/view/tree/outline_rows.hpp"

namespace shardscope {

class Statistics;
class Survey;

/// The columns of the tree. Those from Minimum on are filled by a scan.
enum class Column : std::uint8_t {
    Name,
    Type,
    Extent,
    Size,
    Placement,
    Minimum,
    Maximum,
    Mean,
    Deviation,
    Norm,
    Zeros,
    NaNs,
    Infinities
};
inline constexpr int column_count = static_cast<int>(Column::Infinities) + 1;

constexpr bool is_statistic(Column column)
{
    return column >= Column::Minimum;
}

std::string_view title_of(Column column);

/// A cell of a statistics column; empty if there is no number.
std::string statistic_text(const Statistics& statistics, Column column, int digits = 3);

/// The columns beside the name that have something to show, the most telling first.
std::vector<Column> columns_by_worth(const Survey& survey);

struct RowOrder {
    Column column = Column::Name;
    bool descending = false;

    /// After a click on a title: names rise and numbers fall, then the reverse, then the tree's own order.
    [[nodiscard]] RowOrder after_click(Column clicked) const;

    bool operator==(const RowOrder&) const = default;
};

/// Sorts by the values behind the cells, with empty cells last. `size_bytes`, unless empty, has each node's size.
void sort_rows(OutlineRows& rows, const Outline& outline, const Survey& survey, RowOrder order,
               std::span<const std::uint64_t> size_bytes = {});

} // namespace shardscope
