#pragma once

#include "core/model/json.hpp"
#include "core/plan/computation.hpp"

namespace shardscope {

/// The members that a plan file of version 2 has for its arithmetic.
Json computation_to_json(const Computation& computation);

/// Throws Corrupt, or a Json::exception.
Computation computation_from_json(const Json& plan);

} // namespace shardscope
