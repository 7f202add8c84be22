#include "core/view/overview/run_trace.hpp"

#include "core/formats/open.hpp"
#include "core/inspect/statistics.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/view/overview/changes.hpp"
#include "core/view/tree/survey_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <string_view>
#include <utility>

namespace shardscope {
namespace {

using StepHealth = TracedStep::Health;

/// The first trouble that makes a step bad is the one that is told.
void condemn(TracedStep& step, const std::string& trouble)
{
    if (step.health != StepHealth::Bad) {
        step.health = StepHealth::Bad;
        step.trouble = printable(trouble);
    }
}

/// Reads steps in their order, and remembers what the next is measured against.
class StepTracer {
public:
    StepTracer(const TraceSubject& subject, Face face) : paths_(subject.paths.begin(), subject.paths.end()), face_(face)
    {
    }

    void read(TracedStep& step, const SourcePtr& saved, const WorkOptions& work)
    {
        const Checkpoint& checkpoint = saved->checkpoint();
        step.health = StepHealth::Listed;
        for (const Leaf& leaf : checkpoint.leaves) {
            step.size_bytes += leaf.size_bytes();
            if (!leaf.damage.empty() && is_damage(damage_of(leaf).facts().cause)) {
                condemn(step, worded(damage_of(leaf), face_));
            }
        }
        if (checkpoint.step && !checkpoint.step->faults.empty()) {
            condemn(step, worded(checkpoint.step->faults.front(), face_));
        }
        if (!paths_.empty()) {
            measure(step, real_values_of(saved).source, work);
        }
    }

private:
    using Norms = std::map<std::string, double>;

    void measure(TracedStep& step, const SourcePtr& source, const WorkOptions& work)
    {
        const std::vector<Leaf>& leaves = source->checkpoint().leaves;
        std::vector<std::size_t> wanted;
        DiffOptions options{.all_norms = true};
        for (std::size_t i = 0; i < leaves.size(); ++i) {
            if (leaves[i].kind == LeafKind::Tensor && leaves[i].damage.empty() && paths_.contains(leaves[i].path)) {
                wanted.push_back(i);
                options.patterns.push_back(Pattern::literal(leaves[i].path, true));
            }
        }
        if (wanted.empty()) {
            if (step.health != StepHealth::Bad) {
                step.health = StepHealth::Unknown;
                step.trouble = "none of these tensors can be read in it";
            }
            return;
        }
        Statistics whole;
        Norms norms;
        for (const LeafStatistics& result : gather_statistics(*source, wanted, false, work)) {
            const std::string name = quoted_name(leaves[result.leaf]);
            if (!result.damage.empty()) {
                condemn(step, result.damage);
            } else if (const std::string found = describe_non_finite(result.whole); !found.empty()) {
                condemn(step, fmt::format("{} has {}", name, found));
            }
            whole.merge(result.whole);
            norms[name] = std::fmax(result.whole.norm(), 0);
        }
        step.norm = whole.norm() >= 0 ? std::optional(whole.norm()) : std::nullopt;
        find_blow_up(step, norms);
        if (step.health != StepHealth::Bad) {
            step.health = StepHealth::Good;
            good_norms_ = std::move(norms);
        }
        if (const SourcePtr earlier = std::exchange(earlier_, source)) {
            const Diff diff(source, earlier, options, work);
            ChangeSum sum;
            for (const LeafDiff& row : diff.leaves()) {
                sum.merge(ChangeSum::of(row));
            }
            step.change = sum.differing == 0 ? std::optional(0.0) : sum.relative_norm();
        }
    }

    /// A small tensor that starts near zero, such as a bias, may well grow tenfold.
    void find_blow_up(TracedStep& step, const Norms& norms) const
    {
        constexpr double alarming_growth = 10;
        double largest = 0;
        for (const auto& [name, norm] : good_norms_) {
            largest = std::max(largest, norm);
        }
        std::string worst;
        for (const auto& [name, norm] : norms) {
            const auto before = good_norms_.find(name);
            if (before != good_norms_.end() && before->second > 0 && norm >= alarming_growth * before->second &&
                norm > largest) {
                largest = norm;
                worst = fmt::format("the norm of {} grew from {:.3g} to {:.3g}", name, before->second, norm);
            }
        }
        if (!worst.empty()) {
            condemn(step, worst);
        }
    }

    std::set<std::string_view> paths_;
    Face face_;
    SourcePtr earlier_;
    Norms good_norms_;
};

/// The last number in a step's name, without its padding.
std::string step_label(std::string_view name)
{
    constexpr std::string_view digits = "0123456789";
    const std::string_view head = name.substr(0, name.find_last_of(digits) + 1);
    const auto number = parse_integer(head.substr(head.find_last_not_of(digits) + 1));
    return number ? std::to_string(*number) : printable(name);
}

std::string short_figure(double figure)
{
    return fmt::format("{:.3g}", figure);
}

void add_curve(RunTrace& trace, const char* name, Shade shade,
               const std::function<std::optional<double>(const TracedStep&)>& figure_of,
               const std::function<std::string(double)>& text_of)
{
    std::vector<std::optional<double>> figures;
    double least = std::numeric_limits<double>::infinity();
    double most = 0;
    for (const TracedStep& step : trace.steps) {
        figures.push_back(figure_of(step));
        if (const double figure = figures.back().value_or(0); figure > 0 && std::isfinite(figure)) {
            least = std::min(least, figure);
            most = std::max(most, figure);
        }
    }
    if (most == 0) {
        return;
    }
    // At least a factor of 2, so that a steady figure is a level line.
    const double span = std::max(std::log(most) - std::log(least), std::log(2.0));
    for (std::optional<double>& figure : figures) {
        if (figure) {
            figure =
                std::clamp(0.5 + ((std::log(*figure) - ((std::log(most) + std::log(least)) / 2)) / span), 0.0, 1.0);
        }
    }
    const std::string range = text_of(least) + (text_of(least) == text_of(most) ? "" : " to " + text_of(most));
    trace.curves.push_back({{shade, fmt::format("{} {}", name, range), ""}, std::move(figures)});
}

std::string verdict_on_run(const RunTrace& trace, const TraceSubject& subject)
{
    if (trace.first_bad) {
        const TracedStep& bad = trace.steps[*trace.first_bad];
        const std::string resume = trace.last_good
                                       ? fmt::format("Last good step: {}.", trace.steps[*trace.last_good].name)
                                       : "No step is known to be good.";
        return fmt::format("{} First bad step: {}, where {}", resume, bad.name, bad.trouble);
    }
    const auto unknown = std::ranges::count(trace.steps, StepHealth::Unknown, &TracedStep::health);
    const std::string steps = count_of(trace.steps.size() - unknown, "step");
    return (subject.paths.empty() ? fmt::format("No damage in the metadata of {}.", steps)
                                  : fmt::format("No NaN and no blow-up in {} over {}.", subject.name, steps)) +
           (unknown > 0 ? fmt::format(" {} could not be read.", count_of(unknown, "more", "more")) : "");
}

void word_trace(RunTrace& trace, const TraceSubject& subject)
{
    constexpr std::array shades{warning_shade, unknown_shade, good_shade, bad_shade};
    for (std::size_t i = 0; i < trace.steps.size(); ++i) {
        TracedStep& step = trace.steps[i];
        if (step.health == StepHealth::Bad) {
            trace.first_bad = trace.first_bad.value_or(i);
        } else if (step.health != StepHealth::Unknown) {
            trace.last_good = i;
        }
        step.shade = shades.at(static_cast<std::size_t>(step.health));
        std::vector<std::string> facts{step.name, step.size_bytes > 0 ? format_bytes(step.size_bytes) : "",
                                       step.norm ? fmt::format("norm {:.4g}", *step.norm) : "",
                                       step.change ? "change " + short_figure(*step.change) : "", step.trouble};
        std::erase(facts, "");
        step.sentence = join(facts, " · ");
    }
    if (trace.first_bad) {
        trace.steps[*trace.first_bad].mark = "first bad";
        if (trace.last_good) {
            trace.steps[*trace.last_good].mark = "last good";
        }
    }
    add_curve(trace, "norm", plain_shade, &TracedStep::norm, short_figure);
    add_curve(trace, "change", {0x8d78c9, 0xb39df0}, &TracedStep::change, short_figure);
    if (trace.curves.empty()) {
        add_curve(
            trace, "size", plain_shade,
            [](const TracedStep& step) { return std::optional(static_cast<double>(step.size_bytes)); },
            [](double size) { return format_bytes(static_cast<std::uint64_t>(size)); });
    }
    trace.verdict = verdict_on_run(trace, subject);
}

} // namespace

std::string subject_name(const Outline& outline, NodeId node)
{
    return node == root_node ? "all weights" : printable(outline[node].path);
}

std::string repeats_name(const Outline& outline, std::span<const NodeId> nodes)
{
    return subject_name(outline, nodes.front()) +
           (nodes.size() > 1 ? " and " + count_of(nodes.size() - 1, "repeat") : "");
}

TraceSubject trace_subject(const Outline& outline, const RealValues& real, std::span<const NodeId> nodes,
                           std::string name)
{
    TraceSubject subject{.name = std::move(name)};
    for (const NodeId top : nodes) {
        const bool wants_weights = top == root_node && outline[top].parameters > 0;
        for (NodeId node = top; node < outline[top].end; ++node) {
            const auto position = outline[node].leaf ? real.position_of(*outline[node].leaf) : std::nullopt;
            if (position && (!wants_weights || outline[node].parameters > 0)) {
                subject.paths.push_back(real.source->checkpoint().leaves[*position].path);
            }
        }
    }
    return subject;
}

RunTrace trace_run(std::span<const RunStep> steps, const std::vector<MergeRule>& merge, const TraceSubject& subject,
                   Face face, const WorkOptions& work)
{
    RunTrace trace;
    StepTracer tracer(subject, face);
    WorkOptions each = work;
    each.on_progress = nullptr;
    for (const RunStep& step : steps) {
        if (work.on_progress) {
            work.on_progress({Phase::Verifying, trace.steps.size(), steps.size()});
        }
        TracedStep& traced =
            trace.steps.emplace_back(TracedStep{.name = printable(step.name), .label = step_label(step.name)});
        try {
            tracer.read(traced, open_checkpoint(step.path.text(), {.merge = merge, .step = true}), each);
        } catch (const Error& error) {
            if (is_fault_of_data(error) && error.kind() != ErrorKind::Unsupported) {
                condemn(traced, worded(error, face));
            } else if (traced.health != StepHealth::Bad) {
                traced.health = StepHealth::Unknown;
                traced.trouble = worded(error, face);
            }
        }
        if (work.stop.stop_requested()) {
            fail(ErrorKind::Cancelled, "cancelled");
        }
    }
    word_trace(trace, subject);
    return trace;
}

} // namespace shardscope
