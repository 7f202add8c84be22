#include "core/inspect/health.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/pattern.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <set>

namespace shardscope {
namespace {

constexpr std::size_t max_leaves_named = 5;

} // namespace

std::vector<Fault> faults_of(const Checkpoint& checkpoint, const VerifyReport& report)
{
    std::vector<Fault> faults;
    std::map<std::string_view, std::size_t> positions;
    for (const Finding& finding : report.findings) {
        const std::string_view reason = reason_of(checkpoint, finding);
        const auto [entry, is_new] = positions.try_emplace(finding.file.empty() ? reason : finding.file, faults.size());
        if (is_new) {
            faults.push_back({finding.file, std::string(reason), {}, finding.reason.facts().cause});
        }
        std::vector<std::size_t>& leaves = faults[entry->second].leaves;
        if (finding.leaf && (leaves.empty() || leaves.back() != *finding.leaf)) {
            leaves.push_back(*finding.leaf);
        }
    }
    std::ranges::stable_sort(faults, natural_less, &Fault::file);
    return faults;
}

bool Health::is_only_unsupported() const
{
    return !faults.empty() && non_finite.empty() &&
           std::ranges::all_of(faults, [](const Fault& fault) { return fault.cause == Cause::Unsupported; });
}

Health check_health(const Source& source, const WorkOptions& options, const HealthChecks& checks)
{
    NonFiniteSearch search(source.checkpoint());
    VerifyScope scope{.metadata_only = checks.metadata_only};
    if (checks.finite) {
        scope.inspect = std::bind_front(&NonFiniteSearch::add, &search);
    }
    Health health{checks, verify_checkpoint(source, options, scope)};
    health.faults = faults_of(source.checkpoint(), health.report);
    health.non_finite = search.results();
    const auto damaged = damaged_leaves(health.report);
    std::erase_if(health.non_finite,
                  [&](const NonFinite& found) { return std::ranges::binary_search(damaged, found.leaf); });
    return health;
}

std::vector<std::size_t> damaged_leaves(const Source& source, const WorkOptions& options)
{
    return damaged_leaves(verify_checkpoint(source, options));
}

std::vector<std::size_t> damaged_leaves(const VerifyReport& report)
{
    std::vector<std::size_t> leaves;
    for (const Finding& finding : report.findings) {
        if (finding.leaf && (leaves.empty() || leaves.back() != *finding.leaf)) {
            leaves.push_back(*finding.leaf);
        }
    }
    return leaves;
}

std::vector<Mark> skip_marks(const Checkpoint& checkpoint, std::span<const std::size_t> leaves)
{
    std::vector<Mark> marks;
    std::set<std::string_view> seen;
    for (const std::size_t leaf : leaves) {
        if (const std::string& path = checkpoint.leaves[leaf].path; seen.insert(path).second) {
            marks.push_back({Mark::Action::Skip, Pattern::literal(path, true)});
        }
    }
    return marks;
}

std::string describe_harm(const Checkpoint& checkpoint, const Fault& fault)
{
    if (fault.leaves.empty()) {
        return "Affects no leaf.";
    }
    std::vector<Message> names(std::min(fault.leaves.size(), max_leaves_named));
    std::ranges::transform(std::span(fault.leaves).first(names.size()), names.begin(),
                           [&](std::size_t leaf) { return named(checkpoint.leaves[leaf]); });
    return fmt::format("Affects {}: {}.", count_of(fault.leaves.size(), "leaf", "leaves"),
                       listed(names, fault.leaves.size()));
}

std::string summarize(const Checkpoint& checkpoint, const Health& health)
{
    const std::string location = printable(checkpoint.location);
    const std::string non_finite = "NaN or infinity in " + count_of(health.non_finite.size(), "tensor");
    if (health.is_only_unsupported()) {
        return fmt::format("Not checked: {} of {} in {} use what is not supported; no damage was found in the rest.",
                           damaged_leaves(health.report).size(), count_of(checkpoint.leaves.size(), "leaf", "leaves"),
                           location);
    }
    if (!health.faults.empty()) {
        return fmt::format("Damaged: {} in {}, affecting {} of {}{}.", count_of(health.faults.size(), "fault"),
                           location, damaged_leaves(health.report).size(),
                           count_of(checkpoint.leaves.size(), "leaf", "leaves"),
                           health.non_finite.empty() ? "" : ", and " + non_finite);
    }
    if (!health.non_finite.empty()) {
        return fmt::format("Not finite: {} of {}.", non_finite, location);
    }
    if (health.checks.metadata_only) {
        return fmt::format("Complete: every part of {} is there; its values were not read.", location);
    }
    const std::size_t unchecked = health.report.leaves_unchecked;
    const bool is_covered = checkpoint.has_checksums && unchecked == 0;
    const std::string checksums =
        is_covered ? ", and every checksum matches"
        : checkpoint.has_checksums
            ? fmt::format(", but no checksum was saved for {}, so a changed or never written value "
                          "would go unnoticed",
                          count_of(unchecked, "leaf", "leaves"))
            : "";
    return fmt::format("{}: read {} from {} of {}{}.{}", is_covered ? "Intact" : "Readable",
                       format_bytes(health.report.bytes_read), count_of(health.report.leaves_read, "leaf", "leaves"),
                       location, checksums, health.checks.finite ? " No tensor holds NaN or infinity." : "");
}

std::string checksum_caveat(const Checkpoint& checkpoint)
{
    if (checkpoint.format == step_format) {
        const auto bare = std::ranges::find(checkpoint.step->members, false, &StepMember::has_checksums);
        const StepMember& member = bare != checkpoint.step->members.end() ? *bare : checkpoint.step->members.front();
        return member.format.empty()
                   ? ""
                   : checksum_caveat({.format = member.format, .has_checksums = member.has_checksums});
    }
    if (!checkpoint.has_checksums) {
        return fmt::format(
            "This {} checkpoint has no checksums over its tensors, so a changed value would go unnoticed.",
            checkpoint.format);
    }
    return std::string(traits_of(checkpoint.format).checksum_caveat);
}

std::vector<std::string> health_lines(const Checkpoint& checkpoint, const Health& health)
{
    std::vector<std::string> lines;
    for (const Fault& fault : health.faults) {
        lines.push_back(fault.sentence);
        if (!fault.leaves.empty()) {
            lines.push_back("  " + describe_harm(checkpoint, fault));
        }
    }
    if (health.report.is_abridged) {
        lines.emplace_back("There are so many faults that some leaves are listed under their first bad file only.");
    }
    for (const NonFinite& found : health.non_finite) {
        lines.push_back(describe(checkpoint, found));
    }
    lines.push_back(summarize(checkpoint, health));
    if (std::string caveat = checksum_caveat(checkpoint); !caveat.empty()) {
        lines.push_back(std::move(caveat));
    }
    return lines;
}

} // namespace shardscope
