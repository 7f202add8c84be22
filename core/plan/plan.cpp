#include "core/plan/plan.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {

std::string_view name_of(Verdict verdict)
{
    constexpr std::array names{"load", "placeholder", "missing", "unused", "conflict"};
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
    return fmt::format("Restores {} of {} · reads {} · skips {}", loaded,
                       count_of(plan.entries.size() - plan.count(Verdict::Unused), "leaf", "leaves"),
                       format_bytes(plan.totals.read), format_bytes(plan.totals.skipped));
}

void require_no_problems(const Plan& plan)
{
    if (plan.problems.empty()) {
        return;
    }
    const auto damage = std::ranges::find(plan.problems, Problem::Kind::Damage, &Problem::kind);
    const bool is_damaged = damage != plan.problems.end();
    fail(is_damaged ? ErrorKind::Corrupt : ErrorKind::Conflict, "{}{}",
         (is_damaged ? *damage : plan.problems.front()).message,
         plan.problems.size() > 1 ? fmt::format(" (and {})", count_of(plan.problems.size() - 1, "more problem")) : "");
}

} // namespace shardscope
