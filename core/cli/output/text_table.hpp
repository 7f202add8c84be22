#pragma once

#include "core/cli/output/output.hpp"

#include <functional>
#include <vector>

namespace shardscope::cli {

/// Aligned columns of printable text. A column with nothing in it is left out.
class Table {
public:
    struct Column {
        std::string_view title;
        bool align_right = false;
    };

    explicit Table(std::vector<Column> columns);

    /// `cells` may stop short of the last column.
    void add(std::vector<std::string> cells);

    /// Calls `after_row`, if given, with each row's position, so that long details can be streamed between rows.
    void print(Output& out, const std::function<void(std::size_t)>& after_row = {}) const;

private:
    void print_row(Output& out, const std::vector<std::string>& cells) const;

    std::vector<Column> columns_;
    std::vector<std::size_t> widths_;
    std::vector<std::vector<std::string>> rows_;
};

} // namespace shardscope::cli
