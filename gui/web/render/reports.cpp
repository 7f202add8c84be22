#include "gui/web/render/reports.hpp"

#include "core/cli/browser.hpp"
#include "core/model/text.hpp"
#include "core/view/job_text.hpp"
#include "core/view/tree/columns.hpp"
#include "core/view/tree/row_text.hpp"
#include "core/view/values/diff_text.hpp"
#include "gui/web/render/node_panel.hpp"
#include "gui/web/render/plan_panels.hpp"
#include "gui/web/render/shard_figure.hpp"
#include "gui/web/server/assets.hpp"
#include "gui/web/server/encoding.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace shardscope::web {
namespace {

constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

Element body_titled(const std::string& title, const std::string& subtitle)
{
    Element body = styled("body", "report");
    body.add(Element("h1", {}, printable(title)));
    body.add(Element("p", {}, printable(subtitle)));
    return body;
}

std::string page_of(const std::string& title, const Element& body)
{
    const std::string style = fmt::format("{}{}", *asset("theme.css"), *asset("figures.css"));
    std::string html = fmt::format("{}<html lang=\"en\"><head><meta charset=\"utf-8\">"
                                   "<meta name=\"viewport\" content=\"width=device-width\">"
                                   "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                                   "style-src '{}'; base-uri 'none'; form-action 'none'\"><style>{}</style>",
                                   cli::report_signature, policy_hash(style), style);
    Element("title", {}, printable(title) + " – shardscope").append_html(html);
    html += "</head>";
    body.append_html(html);
    return html + "</html>\n";
}

Element leaf_table(const Outline& outline, const cli::Listing& listing)
{
    constexpr std::array columns{Column::Type, Column::Extent, Column::Size, Column::Placement};
    std::vector<std::vector<std::string>> rows{{"Path"}};
    for (const Column column : columns) {
        rows[0].emplace_back(title_of(column));
    }
    rows[0].emplace_back("Status");
    if (!listing.sha256.empty()) {
        rows[0].emplace_back("SHA-256");
    }
    const Survey survey(outline);
    const Selection selection(outline);
    for (NodeId node = 0; node < outline.size(); ++node) {
        const auto leaf = outline[node].leaf;
        if (!leaf || !std::ranges::binary_search(listing.leaves, *leaf)) {
            continue;
        }
        auto& cells = rows.emplace_back(1, printable(listing.checkpoint.leaves[*leaf].path));
        const RowText text = row_text(outline, node);
        for (const Column column : columns) {
            cells.push_back(text.cell(column));
        }
        cells.push_back(row_status(survey, selection, node));
        if (!listing.sha256.empty()) {
            cells.push_back(listing.sha256_of(*leaf));
        }
    }
    return table_of(rows);
}

} // namespace

std::string listing_report(const cli::Listing& listing)
{
    const Outline outline(listing.checkpoint);
    Element body = body_titled(listing.checkpoint.location, headline(outline));
    body.add(node_panel(Survey(outline), Selection(outline), root_node));
    body.add(Element("h2", {}, count_of(listing.leaves.size(), "leaf", "leaves")));
    body.add(leaf_table(outline, listing));
    return page_of(listing.checkpoint.location, body);
}

std::string diff_report(const Diff& diff, std::span<const std::size_t> listed, const std::string& command)
{
    Element body = body_titled("Comparison", "A is the first checkpoint of this command, and B the second:");
    body.add(Element("pre", {}, printable(command)));
    body.add(styled("p", diff.is_same() ? "verdict good" : "verdict alert", summarize(diff)));
    std::vector<std::vector<std::string>> rows{
        {"Path", "Change", "A → B", "Differing", "Largest error", "Largest relative", "Relative norm"}};
    for (const std::size_t i : listed) {
        const DiffRowText text = diff_row_text(diff, diff.leaves()[i]);
        rows.push_back(
            {text.path, text.change, text.what, text.differing, text.absolute, text.relative, text.relative_norm});
    }
    if (!diff.is_same()) {
        body.add(table_of(rows));
    }
    if (const std::string rest = describe_unlisted(diff, listed.size()); !rest.empty()) {
        body.add(Element("p", {}, rest));
    }
    return page_of("Comparison", body);
}

std::string plan_report(const Outline& outline, const PlanPreview& preview, const std::string& destination)
{
    const std::string& source = outline.checkpoint().location;
    Element body = body_titled("Plan for " + source, headline(outline));
    const JobSwitches switches{preview.overwrite, preview.verify, preview.check().limits.rank_memory_bytes};
    body.add(Element("pre", {}, printable(job_command(preview.plan().recipe, source, destination, switches))));
    body.add(verdict_panel(preview, all));
    Element& moves = body.add(styled("div", "moves"));
    if (const auto entry = entry_to_show(preview, outline, root_node)) {
        const ShardFigure figure(preview, *entry);
        moves.add(figure.drawn(figure.usual_cell()));
    }
    moves.add(ranks_panel(preview));
    body.add(totals_panel(preview));
    body.add(Element("h2", {}, "Leaves"));
    body.add(leaves_panel(preview, all));
    return page_of("Plan for " + source, body);
}

} // namespace shardscope::web
