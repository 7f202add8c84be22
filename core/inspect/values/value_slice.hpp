#pragma once

#include "core/formats/source.hpp"

namespace shardscope {

/// A half-open range of rows or of columns.
struct IndexRange {
    std::int64_t first = 0;
    std::int64_t count = 0;

    [[nodiscard]] std::int64_t end() const { return first + count; }
    [[nodiscard]] bool contains(std::int64_t index) const { return index >= first && index < end(); }
    [[nodiscard]] bool contains(IndexRange part) const { return part.first >= first && part.end() <= end(); }
    /// How far into the range `index` lies: 0 at its start and 1 at its end.
    [[nodiscard]] double fraction(std::int64_t index) const { return double(index - first) / double(count); }
    /// Shortened and moved as little as will bring it within [0, size).
    [[nodiscard]] IndexRange within(std::int64_t size) const;

    bool operator==(const IndexRange&) const = default;
};

/// A rectangle of a slice.
struct SliceWindow {
    IndexRange rows;
    IndexRange columns;

    [[nodiscard]] std::int64_t element_count() const { return rows.count * columns.count; }
    bool operator==(const SliceWindow&) const = default;
};

/// A tensor seen as a table: one dimension runs down, one across, and every other stands at an index.
struct ValueSlice {
    Shape shape;
    /// The dimension that runs down the rows. Only a scalar has none.
    std::optional<std::size_t> down;
    /// The dimension that runs across the columns; absent if there is a single column.
    std::optional<std::size_t> across;
    /// The fixed index in each dimension; those of `down` and `across` are unused.
    Shape index;

    /// The two longest dimensions, the later ones among equals, at the start of all others.
    static ValueSlice usual(const Shape& shape);

    /// Choosing the dimension of the other direction swaps the two.
    void set_down(std::size_t dimension);
    void set_across(std::optional<std::size_t> dimension);

    [[nodiscard]] std::int64_t rows() const { return down ? shape[*down] : 1; }
    [[nodiscard]] std::int64_t columns() const { return across ? shape[*across] : 1; }
    [[nodiscard]] bool is_vector() const { return rows() == 1 || columns() == 1; }
    [[nodiscard]] bool is_transposed() const { return across && *across < *down; }
    [[nodiscard]] SliceWindow whole() const { return {{0, rows()}, {0, columns()}}; }

    [[nodiscard]] Box box_of(const SliceWindow& window) const;
    /// The rows and columns that a box of the tensor spans.
    [[nodiscard]] SliceWindow window_of(const Box& box) const;

    /// `window` scaled by `factor` about the point at those fractions of it. The longer side shrinks first.
    [[nodiscard]] SliceWindow zoomed(const SliceWindow& window, double factor, double x, double y) const;
    /// A window that holds `part` with a margin.
    [[nodiscard]] SliceWindow around(const SliceWindow& part) const;
    [[nodiscard]] SliceWindow moved(SliceWindow window, std::int64_t by_rows, std::int64_t by_columns) const;

    /// As Python subscripts the tensor: "[2, 0:64, :]".
    [[nodiscard]] std::string subscript(const SliceWindow& window) const;

    bool operator==(const ValueSlice&) const = default;
};

/// A slice of a tensor that has elements to read.
struct LeafSlice {
    SourcePtr source;
    std::size_t position = 0;
    ValueSlice slice;

    [[nodiscard]] const Leaf& leaf() const { return source->checkpoint().leaves[position]; }
    [[nodiscard]] DType dtype() const { return leaf().type->dtype; }
};

/// What to say of a leaf that has no elements to show: its value, or why. Nothing for a tensor that has some.
std::optional<std::string> instead_of_elements(const Leaf& leaf);

/// "row, column" or "row" as a window of one element, if it lies in the slice. Negative numbers count from the end.
std::optional<SliceWindow> parse_place(const ValueSlice& slice, std::string_view text);

} // namespace shardscope
