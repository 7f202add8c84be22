#include "core/plan/plan.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/plan/left_out.hpp"
#include "core/plan/messages.hpp"

#include <algorithm>
#include <array>

namespace shardscope {

std::string_view name_of(Verdict verdict)
{
    constexpr std::array names{"load", "placeholder", "missing", "unused", "conflict", "consumed"};
    return names[static_cast<std::size_t>(verdict)];
}

std::size_t Plan::count(Verdict verdict) const
{
    return std::ranges::count(entries, verdict, &PlanEntry::verdict);
}

std::string summarize(const Plan& plan)
{
    std::string loaded = count_of(plan.count(Verdict::Load), "");
    loaded.erase(loaded.find(' '));
    const auto counted = std::ranges::count_if(plan.entries, [](const PlanEntry& entry) {
        return entry.verdict != Verdict::Consumed &&
               (entry.verdict != Verdict::Unused || entry.origin.value_or(LeafRef{}).source == 0);
    });
    std::string summary =
        fmt::format("Restores {} of {} · reads {} · skips {}", loaded, count_of(counted, "leaf", "leaves"),
                    format_bytes(plan.totals.read), format_bytes(plan.totals.skipped));
    if (const std::size_t consumed = plan.count(Verdict::Consumed); consumed > 0) {
        summary += " · consumes " + count_of(consumed, "more leaf", "more leaves");
    }
    for (const bool of_fallbacks : {false, true}) {
        std::vector<std::string_view> paths = paths_left_out(plan, of_fallbacks);
        // Megatron has one beside each layer's every matrix, and their names would hide all others.
        const std::size_t extra =
            std::erase_if(paths, [](auto path) { return path.find("._extra_state%2F") != std::string_view::npos; });
        std::vector<std::string> parts;
        if (!paths.empty()) {
            parts.push_back(subtrees_of(paths).text());
        }
        if (extra > 0) {
            parts.push_back(count_of(extra, "leaf", "leaves") + " in '*._extra_state'");
        }
        if (!parts.empty()) {
            summary += fmt::format(" · {}without {}", of_fallbacks ? "fallbacks " : "", join(parts, ", "));
        }
    }
    return summary;
}

std::string_view name_of(Problem::Kind kind)
{
    constexpr std::array names{"conflict", "damage", "gap", "overlap", "mismatch", "capacity"};
    return names[static_cast<std::size_t>(kind)];
}

void require_no_problems(const std::vector<Problem>& problems)
{
    if (problems.empty()) {
        return;
    }
    const auto damage = std::ranges::find(problems, Problem::Kind::Damage, &Problem::kind);
    const bool is_damaged = damage != problems.end();
    fail(is_damaged ? ErrorKind::Corrupt : ErrorKind::Conflict, "{}{}",
         details_of(is_damaged ? *damage : problems.front()),
         problems.size() > 1 ? fmt::format(" (and {})", count_of(problems.size() - 1, "more problem")) : "");
}

} // namespace shardscope
