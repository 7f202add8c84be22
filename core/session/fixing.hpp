#pragma once

#include "core/session/job_order.hpp"
#include "core/view/plan/fixes.hpp"

#include <functional>
#include <string>
#include <vector>

/// What the button beside a conflict does. A Fix of the kind Choose must have been given its value.
namespace shardscope {

/// For the Plan tab. A leaf that is left out loses its tick, where ticks can say so.
Choices with_fix(const Snapshot& state, const Fix& fix);

/// For a job's dialog. The form must have `fields`.
JobForm with_fix(JobForm form, const Fix& fix);

/// An order, or why there is none.
struct OrderAttempt {
    /// Its preview is null if there is no plan.
    JobOrder order;
    /// What stops the job, other than the problems of its plan, and the buttons for that.
    std::string fault;
    std::vector<Fix> fixes;

    [[nodiscard]] bool can_start() const { return order.preview && order.can_start(); }
};

/// Catches the Error that `make` throws.
OrderAttempt attempt_order(Face face, const std::function<JobOrder()>& make);

} // namespace shardscope
