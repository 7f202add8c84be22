#include "core/inspect/values/value_histogram.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/values/shown_leaf.hpp"
#include "gui/web/render/value_figures.hpp"
#include "gui/web/server/call.hpp"

#include <algorithm>

namespace shardscope::web {
namespace {

constexpr std::int64_t max_cells = 1024;
constexpr std::int64_t any_size = std::numeric_limits<std::int64_t>::max();

/// Nothing for a folder.
std::optional<ShownLeaf> shown_by(const Call& call)
{
    const auto leaf = call.session().outline()[call.node()].leaf;
    return leaf ? std::optional(shown_leaf(call.session().opened().real, *leaf, call.given.flag("stored"), Face::Page))
                : std::nullopt;
}

std::optional<std::string> instead_of_picture(const Call& call)
{
    const auto shown = shown_by(call);
    return shown ? instead_of_elements(shown->leaf()) : "Choose a tensor in the tree to see its values";
}

LeafSlice subject_of(const Call& call)
{
    if (const auto why = instead_of_picture(call)) {
        fail(ErrorKind::Usage, "node {} has no elements: {}", call.node(), *why);
    }
    const ShownLeaf shown = shown_by(call).value();
    const Shape& shape = shown.leaf().type->shape;
    ValueSlice slice = ValueSlice::usual(shape);
    const Fields view = call.given.object("view");
    if (view.has("down")) {
        slice.set_down(view.position("down", shape.size()));
    }
    if (view.has("across")) {
        slice.set_across(view.position("across", shape.size()));
    }
    if (view.has("index")) {
        slice.index = view.integers("index", 0, any_size);
        if (!std::ranges::equal(slice.index, shape, std::less())) {
            fail(ErrorKind::Usage, "the index [{}] does not lie within [{}]", join(slice.index, ", "),
                 join(shape, ", "));
        }
    }
    return {shown.source, shown.position, slice};
}

IndexRange range_of(const Fields& given, std::int64_t size)
{
    const std::int64_t first = given.integer("first", 0, size - 1, 0);
    return {first, given.integer("count", 1, size - first, size - first)};
}

SliceWindow window_of(const Fields& given, const ValueSlice& slice)
{
    const Fields view = given.object("view");
    const SliceWindow window{range_of(view.object("rows"), slice.rows()),
                             range_of(view.object("columns"), slice.columns())};
    const auto by = [&](const char* name, IndexRange range) {
        return std::llround(given.real(name, -1, 1, 0) * static_cast<double>(range.count));
    };
    const SliceWindow moved = slice.moved(window, by("move_down", window.rows), by("move_across", window.columns));
    return given.has("zoom") ? slice.zoomed(moved, given.real("zoom", 1e-3, 1e3, 1), given.real("x", 0, 1, 0.5),
                                            given.real("y", 0, 1, 0.5))
                             : moved;
}

Json view_json(const ValueSlice& slice, const SliceWindow& window)
{
    const auto range = [](IndexRange part) { return Json{{"first", part.first}, {"count", part.count}}; };
    return {{"shape", slice.shape},
            {"down", slice.down ? Json(*slice.down) : Json()},
            {"across", slice.across ? Json(*slice.across) : Json()},
            {"index", slice.index},
            {"rows", range(window.rows)},
            {"columns", range(window.columns)}};
}

Json note(const std::string& sentence)
{
    return {{"panel", styled("p", "empty", sentence).json()}};
}

Json answer_picture(const Call& call)
{
    if (const auto why = instead_of_picture(call)) {
        return note(*why);
    }
    const Fields& given = call.given;
    const LeafSlice subject = subject_of(call);
    const SliceWindow window = window_of(given, subject.slice);
    const auto height = static_cast<int>(given.integer("height", 1, max_cells, 256));
    const auto width = static_cast<int>(given.integer("width", 1, max_cells, 256));
    const GridSize room = subject.slice.is_vector() ? GridSize{width, width} : GridSize{height, width};
    const PictureStyle style{static_cast<Shading>(given.position("shading", 3, 0)), given.flag("logarithmic")};

    auto sample = given.flag("exact") ? std::nullopt : sampled_grid(subject, window, room, call.work());
    const auto grid =
        std::make_shared<const ValueGrid>(sample ? std::move(*sample) : exact_grid(subject, window, room, call.work()));
    const std::string title = printable(subject.leaf().path) + " " + subject.slice.subscript(window);
    return {{"panel", picture_figure(picture_of(grid, style, {24, 32}), title).json()},
            {"sampled", grid->sampled},
            {"grid", call.session().remember(grid)},
            {"view", view_json(subject.slice, window)}};
}

Json answer_read_out(const Call& call)
{
    const auto grid = call.session().grid(call.given.integer("grid", 0, any_size));
    if (!grid) {
        fail(ErrorKind::NotFound, "that picture is no longer kept; draw it again");
    }
    const auto cell_at = [&](const GridAxis& axis, const char* name) {
        const auto offset = static_cast<std::int64_t>(call.given.real(name, 0, 1, 0) * double(axis.range.count));
        return axis.cell_of(axis.range.first + std::min(offset, axis.range.count - 1));
    };
    // A vector runs from left to right, whichever way it lies.
    const int row = cell_at(grid->rows, grid->slice.is_vector() ? "x" : "y");
    return {{"sentence", grid->read_out((row * grid->columns.cells()) + cell_at(grid->columns, "x"))}};
}

Json answer_statistics(const Call& call)
{
    const LeafSlice subject = subject_of(call);
    return {
        {"sentence", describe(*subject.leaf().type) + " · " + statistics_line(statistics_of(subject, call.work()))}};
}

Json answer_histogram(const Call& call)
{
    if (const auto why = instead_of_picture(call)) {
        return note(*why);
    }
    const LeafSlice subject = subject_of(call);
    const bool logarithmic = call.given.flag("logarithmic");
    const WorkOptions work = call.work();
    const auto sample = call.given.flag("exact") ? std::nullopt : sampled_histogram(subject, work);
    const ValueHistogram histogram = sample ? *sample : exact_histogram(subject, statistics_of(subject, work), work);
    return {{"panel", histogram_figure(histogram, logarithmic, printable(subject.leaf().path)).json()},
            {"sampled", histogram.sampled},
            {"statistics", describe(*subject.leaf().type) + " · " + statistics_line(histogram.statistics)}};
}

/// Adds what a quantised weight's figure is of.
template <Json (*Answer)(const Call&)>
Json captioned(const Call& call)
{
    Json answer = Answer(call);
    if (const auto shown = shown_by(call); shown && !shown->caption.empty()) {
        answer["caption"] = shown->caption;
        answer["has_codes"] = shown->has_codes;
    }
    return answer;
}

} // namespace

std::vector<Route> value_routes()
{
    return {{"picture", captioned<answer_picture>, Route::Cost::Heavy},
            {"read-out", answer_read_out},
            {"statistics", captioned<answer_statistics>, Route::Cost::Heavy},
            {"histogram", captioned<answer_histogram>, Route::Cost::Heavy}};
}

} // namespace shardscope::web
