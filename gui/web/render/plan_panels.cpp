#include "gui/web/render/plan_panels.hpp"

#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/view/plan/check_text.hpp"
#include "gui/web/render/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>

namespace shardscope::web {
namespace {

/// Makes `element` lead to an entry of the plan.
Element& leading_to(Element& element, const PlanPreview& preview, std::size_t entry)
{
    return element.set("data-node", std::to_string(preview.nodes[entry]))
        .set("data-entry", std::to_string(entry))
        .set("tabindex", "0");
}

/// The page sends back the positions. A button that cannot be applied as it is leads to the control of its option.
Element fix_button(const Fix& fix, std::size_t position)
{
    return Element("button",
                   {{"type", "button"},
                    {"title", fix.label},
                    {"data-fix", std::to_string(position)},
                    {"data-option", fix.option()},
                    {"data-applies", fix.kind == Fix::Kind::Apply ? "true" : "false"}},
                   fix.label);
}

/// `mended` holds the options whose fix for all problems has a button already.
Element problem_item(const PlanPreview& preview, std::size_t position, std::set<std::string>& mended)
{
    const Problem& problem = preview.check().problems[position];
    const bool has_buttons = preview.face == Face::Page;
    Element sentence(has_buttons ? "p" : "li", {},
                     fmt::format("{}: {}", name_of(problem.kind), preview.text_of(problem)));
    if (const auto entry = entry_of(preview.plan(), problem)) {
        leading_to(sentence, preview, *entry);
    }
    if (!has_buttons) {
        return sentence;
    }
    Element item("li");
    item.add(std::move(sentence));
    Element& buttons = item.add(styled("div", "fixes"));
    const std::vector<Fix> fixes = listed_fixes(preview, position);
    for (std::size_t i = 0; i < fixes.size(); ++i) {
        if (fixes[i].remedies.size() == 1 || mended.insert(fixes[i].option()).second) {
            buttons.add(fix_button(fixes[i], i)).set("data-problem", std::to_string(position));
        }
    }
    return item;
}

std::vector<AxisTick> bin_ticks(const RankBins& bins)
{
    // Longer numbers need more room.
    const int most = bins.ranks() <= 100 ? 12 : 5;
    std::vector<AxisTick> ticks;
    for (int bin = 0; bin < bins.count(); bin += (bins.count() + most - 1) / most) {
        ticks.push_back({(bin + 0.5) / bins.count(), std::to_string(bins.first(bin))});
    }
    return ticks;
}

Element traffic_plot(const Traffic& traffic)
{
    const auto most = static_cast<double>(std::ranges::max(traffic.bytes));
    const double width = 1.0 / traffic.wanted.count();
    const double height = 1.0 / traffic.saved.count();
    Element frame = plot("traffic", "Traffic matrix: " + describe(traffic));
    for (int saved = 0; saved < traffic.saved.count(); ++saved) {
        for (int wanted = 0; wanted < traffic.wanted.count(); ++wanted) {
            if (const std::uint64_t bytes = traffic.at(saved, wanted); bytes != 0) {
                frame
                    .add(titled(placed("rect", {wanted * width, saved * height, width, height}, "bar"),
                                describe(traffic, saved, wanted)))
                    .set("fill-opacity", fmt::format("{:.2f}", 0.14 + (0.86 * double(bytes) / most)));
            }
        }
    }
    frame.add(placed("rect", {}, "border"));
    add_axis(frame, Edge::LeftFalling, bin_ticks(traffic.saved));
    add_axis(frame, Edge::Bottom, bin_ticks(traffic.wanted));
    return frame;
}

Element load_plot(const CheckReport& check)
{
    const std::vector<LoadBar> bars = load_bars(check.rank_bytes);
    const double most = std::max(1.0, double(std::ranges::max(check.rank_bytes)));
    const double width = 1.0 / double(bars.size());
    Element frame = plot("loads", describe_load(check));
    for (std::size_t i = 0; i < bars.size(); ++i) {
        const double height = double(bars[i].most_bytes) / most;
        const bool is_over = bars[i].most_bytes > check.limits.rank_memory_bytes.value_or(bars[i].most_bytes);
        frame.add(titled(
            placed("rect", {(double(i) + 0.1) * width, 1 - height, 0.8 * width, height}, is_over ? "bar over" : "bar"),
            bars[i].sentence));
    }
    add_axis(frame, Edge::Bottom, bin_ticks(RankBins(static_cast<int>(check.rank_bytes.size()))));
    return frame;
}

} // namespace

Element verdict_panel(const PlanPreview& preview, std::size_t most)
{
    const CheckReport& check = preview.check();
    Element panel("div");
    panel.add(styled("p", check.passed() ? "verdict good" : "verdict alert",
                     (check.passed() ? "✓ " : "✗ ") + verdict_of(check)));
    if (!check.passed()) {
        Element& list = panel.add(styled("ul", "problems"));
        std::set<std::string> mended;
        for (std::size_t i = 0; i < std::min(most, check.problems.size()); ++i) {
            list.add(problem_item(preview, i, mended));
        }
        if (check.problems.size() > most) {
            list.add(Element("li", {}, "… and " + count_of(check.problems.size() - most, "more problem")));
        }
        for (const Suggestion& suggestion : preview.suggestions()) {
            panel.add(Element("p", {}, "Suggestion: " + worded(details_of(suggestion), preview.face)));
        }
    }
    panel.add(Element("p", {}, preview.summary + " · " + preview.meshes));
    for (const std::string& remark : preview.remarks) {
        panel.add(Element("p", {}, remark));
    }
    if (check.limits.free_disk_bytes) {
        panel.add(Element("p", {}, describe_disk(check)));
    }
    return panel;
}

Element attempt_panel(const OrderAttempt& attempt, std::size_t most)
{
    Element panel("div");
    if (!attempt.fault.empty()) {
        panel.add(styled("p", "verdict alert", "✗ " + attempt.fault));
        Element& buttons = panel.add(styled("div", "fixes"));
        for (std::size_t i = 0; i < attempt.fixes.size(); ++i) {
            buttons.add(fix_button(attempt.fixes[i], i));
        }
    }
    if (attempt.order.preview) {
        panel.add(verdict_panel(*attempt.order.preview, most));
    }
    return panel;
}

std::vector<Fix> listed_fixes(const PlanPreview& preview, std::size_t problem)
{
    constexpr std::size_t first_few = 20;
    return problem < first_few ? fixes_for(preview, problem) : fixes_for(details_of(preview.check().problems[problem]));
}

Element ranks_panel(const PlanPreview& preview)
{
    Element figure = styled("figure", "ranks");
    figure.add(caption("All tensors", "strongest: " + format_bytes(std::ranges::max(preview.traffic.bytes))));
    figure.add(styled("div", "clipped", "From saved rank ↓ to new rank →"));
    figure.add(traffic_plot(preview.traffic));
    if (!preview.check().rank_bytes.empty()) {
        figure.add(styled("div", "clipped", "Load of each new rank"));
        figure.add(load_plot(preview.check()));
    }
    return figure;
}

Element totals_panel(const PlanPreview& preview)
{
    Element panel("div");
    panel.add(Element("p", {}, describe(preview.traffic)));
    panel.add(Element("p", {}, describe_load(preview.plan(), preview.check())));
    return panel;
}

Element leaves_panel(const PlanPreview& preview, std::size_t most)
{
    Element panel("div");
    Element& table = panel.add(table_of({{"Leaf", "Verdict", "From", "Layout", "Reads", "Why"}}));
    for (const std::size_t entry : std::span(preview.order).first(std::min(most, preview.order.size()))) {
        const PlanRowText text = plan_row_text(preview, preview.plan().entries[entry]);
        Element& row = leading_to(table.add(Element("tr")), preview, entry);
        row.add(Element("th", {{"scope", "row"}}, text.path));
        row.add(Element("td", {}, text.verdict));
        // The page leaves out a path that only repeats the row's.
        const std::string own = ": " + text.path;
        const std::size_t kept = text.origin.size() - (text.origin.ends_with(own) ? own.size() : 0);
        row.add(Element("td", {}, text.origin.substr(0, kept)))
            .add(styled("span", "repeated", text.origin.substr(kept)));
        for (const std::string& cell : {text.layout, text.bytes_read, text.reason}) {
            row.add(Element("td", {}, cell));
        }
    }
    if (preview.order.size() > most) {
        panel.add(styled("p", "dim",
                         fmt::format("… and {}; the report of a dry run on the command line lists them all",
                                     count_of(preview.order.size() - most, "more leaf", "more leaves"))));
    }
    return panel;
}

} // namespace shardscope::web
