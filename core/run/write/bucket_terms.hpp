#pragma once

#include "core/formats/discover/companions.hpp"
#include "core/plan/plan.hpp"

/// What a job can promise on a store that cannot rename.
namespace shardscope {

/// Throws unless the plan's result can be published at the distant `destination` in one step, and, if `replaces` is
/// set, without touching what is there before that.
void require_publishable_afar(const Plan& plan, const Location& destination, bool replaces);

/// StagingTerms::marker. `source` is what its writer gets.
std::string marker_of(const Plan& plan, const Location& destination, const Neighbours& source);

} // namespace shardscope
