#pragma once

#include "core/model/json.hpp"
#include "core/plan/plan.hpp"

#include <string>
#include <vector>

/// What the entries and the arithmetic of a plan file both hold. Reading throws Corrupt, or a Json::exception.
namespace shardscope {

std::size_t count_from(const Json& json);

Json ref_to_json(const LeafRef& leaf);
LeafRef ref_from(const Json& json);

/// JSON strings are UTF-8, and file names need not be.
Json file_name_to_json(const std::string& name);
std::string file_name_from(const Json& json);

Json piece_to_json(const Piece& piece);
Piece piece_from(const Json& json);

Json sources_to_json(const std::vector<PlanSource>& sources);
std::vector<PlanSource> sources_from(const Json& json);

} // namespace shardscope
