#include "core/inspect/values/value_histogram.hpp"
#include "core/inspect/values/value_tile.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/view/values/shown_leaf.hpp"
#include "core/view/values/slice_stream.hpp"
#include "gui/web/render/value_figures.hpp"
#include "gui/web/routes/table.hpp"

#include <algorithm>

namespace shardscope::web {
namespace {

constexpr std::int64_t max_cells = 1024;
constexpr std::int64_t any_size = std::numeric_limits<std::int64_t>::max();

/// That of `difference`, a row of the last comparison.
std::optional<ShownLeaf> shown_difference(const Call& call)
{
    const auto compared = call.session().comparisons.find(call.given.integer("comparison", 0, any_size));
    if (!compared) {
        fail(ErrorKind::NotFound, "another comparison has taken the place of that one");
    }
    const Diff& diff = compared->diff;
    const SourcePtr source = diff.difference(diff.leaves()[call.given.position("difference", diff.leaves().size())]);
    return source ? std::optional(ShownLeaf{.source = source}) : std::nullopt;
}

/// Nothing for a folder, or for leaves that cannot be subtracted.
std::optional<ShownLeaf> shown_by(const Call& call)
{
    if (call.given.has("difference")) {
        return shown_difference(call);
    }
    const auto leaf = call.session().outline()[call.node()].leaf;
    return leaf ? std::optional(shown_leaf(call.session().opened().real, *leaf, call.given.flag("stored"), Face::Page))
                : std::nullopt;
}

std::optional<std::string> instead_of_picture(const Call& call)
{
    const auto shown = shown_by(call);
    if (shown) {
        return instead_of_elements(shown->leaf());
    }
    return call.given.has("difference") ? "Only tensors of one shape have a picture of their difference"
                                        : "Choose a tensor in the tree to see its values";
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
            {"grid", call.session().grids.add(grid)},
            {"cells", {grid->rows.cells(), grid->columns.cells()}},
            {"stem", export_stem(subject.leaf())},
            {"view", view_json(subject.slice, window)}};
}

Json answer_read_out(const Call& call)
{
    const auto grid = call.session().grids.find(call.given.integer("grid", 0, any_size));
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
            {"stem", export_stem(subject.leaf())},
            {"statistics", describe(*subject.leaf().type) + " · " + statistics_line(histogram.statistics)}};
}

/// A window of exact values that holds the current one: that at `place` as typed, or else at `row` and `column`.
Json answer_table(const Call& call)
{
    if (const auto why = instead_of_picture(call)) {
        return note(*why);
    }
    constexpr std::int64_t most_across = 100;
    const Fields& given = call.given;
    const LeafSlice subject = subject_of(call);
    const ValueSlice& slice = subject.slice;
    const auto index = [&](const char* name, std::int64_t size) {
        return std::min(given.integer(name, 0, any_size, 0), size - 1);
    };
    SliceWindow current{{index("row", slice.rows()), 1}, {index("column", slice.columns()), 1}};
    if (given.has("place")) {
        const auto typed = parse_place(slice, given.text("place"));
        if (!typed) {
            fail(ErrorKind::Usage, "give a row up to {} and a column up to {}, with a comma between them",
                 slice.rows() - 1, slice.columns() - 1);
        }
        current = *typed;
    }
    const auto around = [&](IndexRange held, const char* first, const char* count, std::int64_t size) {
        const std::int64_t room = given.integer(count, 1, most_across, 10);
        return IndexRange{std::clamp(index(first, size), held.first - room + 1, held.first), room}.within(size);
    };
    const SliceWindow window{around(current.rows, "top", "height", slice.rows()),
                             around(current.columns, "left", "width", slice.columns())};
    const ValueTile tile = read_tile(subject, window);
    Json rows = Json::array();
    for (std::int64_t row = window.rows.first; row < window.rows.end(); ++row) {
        Json& cells = rows.emplace_back(Json::array());
        for (std::int64_t column = window.columns.first; column < window.columns.end(); ++column) {
            cells.push_back({{"text", tile.text(row, column)}, {"is_finite", tile.is_finite(row, column)}});
        }
    }
    return {{"rows", std::move(rows)},
            {"row", current.rows.first},
            {"column", current.columns.first},
            {"title", printable(subject.leaf().path) + " " + slice.subscript(slice.whole())},
            {"sentence", slice.subscript(current) + " = " + tile.text(current.rows.first, current.columns.first) +
                             describe_holders(shards_in(subject, current), current)},
            {"view", view_json(slice, window)}};
}

Json answer_export(const Call& call)
{
    const std::string name = call.given.text("format");
    if (name != "npy" && name != "csv") {
        fail(ErrorKind::Usage, "the request's 'format' must be npy or csv");
    }
    const auto download = std::make_shared<const Download>(
        Download{subject_of(call), name == "npy" ? SliceFormat::Npy : SliceFormat::Csv});
    return {{"address", fmt::format("download/{}", call.workspace.downloads().add(download))},
            {"note", export_note(download->subject.dtype(), download->format)}};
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
            {"table", captioned<answer_table>, Route::Cost::Heavy},
            {"export", answer_export},
            {"statistics", captioned<answer_statistics>, Route::Cost::Heavy},
            {"histogram", captioned<answer_histogram>, Route::Cost::Heavy}};
}

} // namespace shardscope::web
