#pragma once

#include "core/view/plan/plan_preview.hpp"
#include "gui/web/render/element.hpp"

namespace shardscope::web {

/// The checker's verdict, at most `most` of its problems, the summary, the warnings and suggested renames.
Element verdict_panel(const PlanPreview& preview, std::size_t most);

/// The traffic matrix and the load of each new rank.
Element ranks_panel(const PlanPreview& preview);

/// What those two show, in sentences.
Element totals_panel(const PlanPreview& preview);

/// A row for each of the first `most` entries, problems first.
Element leaves_panel(const PlanPreview& preview, std::size_t most);

} // namespace shardscope::web
