#pragma once

#include "core/session/fixing.hpp"
#include "core/view/plan/plan_preview.hpp"
#include "gui/web/render/element.hpp"

#include <cstddef>
#include <vector>

namespace shardscope::web {

/// The checker's verdict, at most `most` of its problems, the summary, the warnings and suggested renames. On the page,
/// each problem has a button for each of its listed_fixes.
Element verdict_panel(const PlanPreview& preview, std::size_t most);

/// What stops the job, with its buttons, and the verdict_panel if there is a plan.
Element attempt_panel(const OrderAttempt& attempt, std::size_t most);

/// As fixes_for, but only the first few problems have the fix for all of their kind, which is slow to find.
std::vector<Fix> listed_fixes(const PlanPreview& preview, std::size_t problem);

/// The traffic matrix and the load of each new rank.
Element ranks_panel(const PlanPreview& preview);

/// What those two show, in sentences.
Element totals_panel(const PlanPreview& preview);

/// A row for each of the first `most` entries, problems first.
Element leaves_panel(const PlanPreview& preview, std::size_t most);

} // namespace shardscope::web
