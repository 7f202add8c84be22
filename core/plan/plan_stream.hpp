#pragma once

#include "core/model/json_stream.hpp"
#include "core/plan/plan_json.hpp"

namespace shardscope {

/// The text of plan_to_json, which is never held whole. `head` gives the destination, the sources, the recipe and the
/// computation, and `plan` all the rest, so that a large plan is saved with other locations without being copied.
void write_plan_json(const SavedPlan& head, const Plan& plan, const TextSink& sink);

} // namespace shardscope
