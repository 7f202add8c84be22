#pragma once

/// The public interface of the library: these headers and those that they include. All others are internal.

#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/inspect/diff.hpp"
#include "core/inspect/health.hpp"
#include "core/inspect/statistics.hpp"
#include "core/model/error.hpp"
#include "core/plan/planner.hpp"
#include "core/plan/rank_view.hpp"
#include "core/plan/suggestions.hpp"
#include "core/run/id_table_io.hpp"
#include "core/run/job.hpp"
#include "core/run/plan_file.hpp"
#include "core/run/recipe_file.hpp"
#include "core/run/restorer.hpp"
#include "core/run/scan.hpp"
#include "core/run/team.hpp"
#include "core/state/id_table.hpp"
#include "core/state/loader.hpp"
#include "core/state/loader_node.hpp"
