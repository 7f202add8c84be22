#pragma once

#include "core/formats/discover/companions.hpp"
#include "core/plan/plan.hpp"

#include <functional>

/// What becomes of the files beside a job's weights, in its source and in the folder that it replaces.
namespace shardscope {

/// Whether the plan's result at `destination` is one file. An empty destination stands for any name with no suffix.
bool writes_one_file(const Plan& plan, const Location& destination);

/// The files that the result takes along, with notices that also name all that stays behind. Only reads.
CarriedFiles plan_carrying(const Plan& plan, const Neighbours& source, const Location& destination);

/// Throws Usage if the folder `destination` has a companion that the result would lack.
void require_no_companion_lost(const Plan& plan, const Location& destination);

/// People edit configs and tokenizers. So each one in `destination` that differs from the `carried` one is kept within
/// the result, as are those that earlier jobs kept. Gives those files, and a warning for each that is newly kept.
CarriedFiles plan_keeping(const Plan& plan, const CarriedFiles& carried, const Location& destination);

void write_carried(const CarriedFiles& carried, const Location& folder, const std::function<void()>& poll);

} // namespace shardscope
