#include "core/cli/output/tensor_text.hpp"

#include "core/model/fail.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/slabs.hpp"

#include <algorithm>

namespace shardscope::cli {
namespace {

constexpr std::int64_t max_elements_in_full = 1000;
constexpr std::int64_t max_elements_shown = 100'000;
constexpr std::int64_t edge_items = 3;
constexpr std::size_t numbers_width = 100;

/// `shape` with each long dimension cut down to its two ends.
Shape abbreviated(Shape shape)
{
    for (std::int64_t& size : shape) {
        size = std::min(size, 2 * edge_items);
    }
    return shape;
}

/// The text of the elements at the ends of a box's dimensions, read corner by corner.
class Corners {
public:
    Corners(const Source& source, std::size_t leaf, const Box& box, const Shape& shown)
        : source_(source), leaf_(leaf), box_(box), shown_(Box::whole(shown)), cells_(shown_.element_count())
    {
        visit(shown_, 0);
    }

    /// In C order of the shown shape.
    [[nodiscard]] const std::vector<std::string>& cells() const { return cells_; }

private:
    /// `part` is in the coordinates of the shown shape.
    void visit(Box part, std::size_t dimension)
    {
        if (dimension == part.dimensions()) {
            read(part);
            return;
        }
        if (shown_.shape[dimension] < box_.shape[dimension]) {
            part.shape[dimension] = edge_items;
            visit(part, dimension + 1);
            part.offset[dimension] = edge_items;
        }
        visit(part, dimension + 1);
    }

    void read(const Box& part)
    {
        Box stored = part;
        for (std::size_t d = 0; d < part.dimensions(); ++d) {
            stored.offset[d] = part.offset[d] == 0 ? box_.offset[d] : box_.end(d) - edge_items;
        }
        const DType dtype = source_.checkpoint().leaves[leaf_].type->dtype;
        std::vector<std::byte> bytes(part.element_count() * item_bytes(dtype));
        source_.read(leaf_, stored, bytes);

        SlabWalker elements(part, 1);
        for (const std::byte* element = bytes.data(); const auto at = elements.next(); element += item_bytes(dtype)) {
            cells_[shown_.position_of(at->offset)] = format_element(dtype, element);
        }
    }

    const Source& source_;
    std::size_t leaf_;
    Box box_;
    Box shown_;
    std::vector<std::string> cells_;
};

/// Lays cells out in nested brackets, with "..." where `shown` is less than `shape`.
class Nester {
public:
    Nester(Output& out, const std::vector<std::string>& cells, Shape shape, Shape shown)
        : out_(out), next_cell_(cells.begin()), shape_(std::move(shape)), shown_(std::move(shown)),
          width_(std::ranges::max(cells, {}, &std::string::size).size())
    {
    }

    void print(std::size_t dimension = 0)
    {
        if (dimension == shape_.size()) {
            out_ << std::string(width_ - next_cell_->size(), ' ') << *next_cell_;
            ++next_cell_;
            return;
        }
        out_ << "[";
        for (std::int64_t i = 0; i < shown_[dimension]; ++i) {
            if (i == edge_items && shown_[dimension] < shape_[dimension]) {
                out_ << separator(dimension, i) << "...";
            }
            out_ << separator(dimension, i);
            print(dimension + 1);
        }
        out_ << "]";
    }

private:
    [[nodiscard]] std::string separator(std::size_t dimension, std::int64_t position) const
    {
        if (position == 0) {
            return {};
        }
        std::size_t line_breaks = shape_.size() - 1 - dimension;
        if (line_breaks == 0) {
            const std::size_t per_line = std::max<std::size_t>(2 * edge_items, numbers_width / (width_ + 2));
            line_breaks = position % per_line == 0 ? 1 : 0;
        }
        return line_breaks == 0 ? ", " : "," + std::string(line_breaks, '\n') + std::string(dimension + 1, ' ');
    }

    Output& out_;
    std::vector<std::string>::const_iterator next_cell_;
    Shape shape_;
    Shape shown_;
    std::size_t width_;
};

} // namespace

bool print_tensor(Output& out, const Source& source, std::size_t leaf, const Slice& slice)
{
    if (slice.box.empty()) {
        out << "[]\n";
        return false;
    }
    const bool in_full = slice.box.element_count() <= max_elements_in_full;
    const Shape shown = in_full ? slice.box.shape : abbreviated(slice.box.shape);
    if (element_count(shown) > max_elements_shown) {
        fail(ErrorKind::Usage, "{} has too many dimensions to print; use --slice, --json or --raw",
             quoted_name(source.checkpoint().leaves[leaf]));
    }
    const Corners corners(source, leaf, slice.box, shown);
    Nester(out, corners.cells(), slice.shape, in_full ? slice.shape : abbreviated(slice.shape)).print();
    out << "\n";
    return shown != slice.box.shape;
}

} // namespace shardscope::cli
