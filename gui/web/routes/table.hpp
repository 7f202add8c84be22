#pragma once

#include "gui/web/server/call.hpp"

#include <functional>
#include <vector>

namespace shardscope::web {

using RouteGroup = std::vector<Route>();

/// Every file of this folder but the table defines one group.
RouteGroup choice_routes, compare_routes, intent_routes, overview_routes, plan_routes, run_routes, source_routes,
    task_routes, tree_routes, value_routes;

inline std::vector<RouteGroup*> route_groups()
{
    return {
        choice_routes, compare_routes, intent_routes, overview_routes, plan_routes,
        run_routes,    source_routes,  task_routes,   tree_routes,     value_routes,
    };
}

/// For any route that changes the choices: calls `change` unless Call::seen refuses, and answers with the state.
Json changing_choices(const Call& call, const std::function<void(Session&)>& change);

} // namespace shardscope::web
