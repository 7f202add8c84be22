#pragma once

#include "core/model/json.hpp"
#include "core/run/team.hpp"

#include <nlohmann/json.hpp>

#include <mutex>

namespace shardscope {

/// Keeps the members of a team in step. Every member calls the same steps in the same order. A step ends for all at
/// once, and gives each member's message, or throws the same failure on all. In a team of one it is a plain call.
class TeamSteps {
public:
    /// What a member does in a step. It may give a message for the others, whose strings can hold any bytes.
    class Body : public std::function<Json()> {
    public:
        template <std::invocable Call>
        Body(Call call) // NOLINT(google-explicit-constructor)
            : function([call] {
                  if constexpr (std::is_void_v<std::invoke_result_t<Call>>) {
                      call();
                      return Json();
                  } else {
                      return Json(call());
                  }
              })
        {
        }
    };

    /// `work` must outlive this.
    TeamSteps(Team& team, const WorkOptions& work);

    /// For the work inside steps: its progress is summed over the team, and another member's failure stops it.
    [[nodiscard]] const WorkOptions& work() const { return team_.size() == 1 ? outer_ : inner_; }

    /// Runs `body` on this thread, and then waits for the others.
    std::vector<Json> brief(const Body& body);

    /// Runs `body` on another thread, while this one trades progress and failures with the others.
    std::vector<Json> watched(const Body& body);

private:
    Team& team_;
    const WorkOptions& outer_;
    WorkOptions inner_;
    std::stop_source stop_;
    std::stop_callback<std::function<void()>> forward_stop_;
    std::mutex mutex_;
    Progress progress_;
};

} // namespace shardscope
