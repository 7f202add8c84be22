#pragma once

#include "core/view/tree/columns.hpp"
#include "core/view/tree/selection.hpp"

/// The short texts that every graphical view shows. All are printable, and are plain text, never markup.
namespace shardscope {

class Survey;

/// "950", "81.9 M", "1.1 B"
std::string format_count(std::uint64_t count);

/// "81.9 M parameters", "81.9 M parameters + 163.8 M other elements" or "163.8 M elements"
std::string describe_counts(std::uint64_t parameters, std::uint64_t elements);

/// "safetensors · 1 rank · 76 leaves · 81.9 M parameters · 312 MiB"
std::string headline(const Outline& outline);

struct RowText {
    std::string dtype;
    /// For a value, the value; for a folder, its count of leaves.
    std::string shape;
    std::string size;
    std::string layout;

    /// For the columns from Type to Placement.
    [[nodiscard]] const std::string& cell(Column column) const;
};

RowText row_text(const Outline& outline, NodeId node);

/// "3 damaged", "1 unsupported" or "3 damaged and 1 unsupported", for `count` leaves below `node` that cannot be read.
std::string describe_unreadable(const OutlineNode& node, std::size_t count);

/// "Placeholder", "3 damaged", "NaN" and the like, or nothing for a sound node that is restored.
std::string row_status(const Survey& survey, const Selection& selection, NodeId node);

} // namespace shardscope
