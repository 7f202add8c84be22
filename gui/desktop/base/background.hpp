#pragma once

#include <QString>

#include <functional>
#include <memory>

namespace shardscope::desktop {

/// Runs work off the GUI thread and hands back the result of the latest request alone. Destroying it drops that too,
/// so the callbacks may refer to its owner; the work itself must own all that it uses. Work that is
/// dropped stops waiting for the network.
class LatestRequest {
public:
    enum class Overlap : std::uint8_t {
        Wait,  ///< One at a time, skipping those that became stale while they waited.
        Allow, ///< For files: one that hangs must not hold up the next.
    };
    using Failure = std::function<void(const QString& sentence)>;

    explicit LatestRequest(Overlap overlap = Overlap::Wait);
    LatestRequest(const LatestRequest&) = delete;
    LatestRequest& operator=(const LatestRequest&) = delete;
    ~LatestRequest();

    /// Calls `done` with what `work` returns, or `failed` with what it throws, on the GUI thread.
    template <typename Work, typename Done>
    void start(Work work, Done done, Failure failed)
    {
        post(
            [work = std::move(work), done = std::move(done)]() -> Delivery {
                return [done, result = work()]() mutable { done(std::move(result)); };
            },
            std::move(failed));
    }

    void drop();

private:
    using Delivery = std::function<void()>;
    struct Shared;

    void post(std::function<Delivery()> work, Failure failed);

    std::shared_ptr<Shared> shared_;
};

/// Lets go of `value` off the GUI thread: freeing a large plan takes long enough to be felt, and a source closes files.
void release_in_background(std::shared_ptr<const void> value);

/// From now on no request waits for the network, so that a dead server cannot keep the program from ending.
void give_up_waiting();

/// Waits for all requests. Call it before the application object goes.
void finish_background_work();

} // namespace shardscope::desktop
