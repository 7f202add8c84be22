#pragma once

#include "core/session/fixing.hpp"
#include "gui/web/server/call.hpp"

/// What the routes that order a job share.
namespace shardscope::web {

/// The fix behind the button that the request names by `fix`, and by `problem` unless it is one of the fault. A page
/// sends only these positions, so it can set nothing that the checker did not offer.
Fix offered_fix(const Call& call, const OrderAttempt& attempt);

/// Applies the offered_fix of `attempt`, which was made of the choices that were seen, to those choices.
Json fixing_choices(const Call& call, const OrderAttempt& attempt);

/// `recipe`, `command` and `python`, each of which does the job from any folder.
Json texts_of_order(const JobOrder& order);

} // namespace shardscope::web
