#include "core/cli/output/text_table.hpp"

#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::cli {
namespace {

/// A longer cell pushes its own row aside instead of widening every row.
constexpr std::size_t max_column_width = 72;

std::size_t character_count(std::string_view text)
{
    return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80; });
}

} // namespace

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), widths_(columns_.size(), 0) {}

void Table::add(std::vector<std::string> cells)
{
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (!cells[i].empty()) {
            cells[i] = printable(cells[i]);
            const std::size_t width = std::min(character_count(cells[i]), max_column_width);
            widths_.at(i) = std::max({widths_.at(i), columns_[i].title.size(), width});
        }
    }
    rows_.push_back(std::move(cells));
}

void Table::print(Output& out, const std::function<void(std::size_t)>& after_row) const
{
    if (rows_.empty()) {
        return;
    }
    std::vector<std::string> titles(columns_.size());
    std::ranges::transform(columns_, titles.begin(), &Column::title);
    print_row(out, titles);
    for (std::size_t row = 0; row < rows_.size(); ++row) {
        print_row(out, rows_[row]);
        if (after_row) {
            after_row(row);
        }
    }
}

void Table::print_row(Output& out, const std::vector<std::string>& cells) const
{
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i) {
        if (widths_[i] > 0) {
            const std::string padding(widths_[i] - std::min(widths_[i], character_count(cells[i])), ' ');
            line += (columns_[i].align_right ? padding + cells[i] : cells[i] + padding) + "  ";
        }
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out << line << "\n";
}

} // namespace shardscope::cli
