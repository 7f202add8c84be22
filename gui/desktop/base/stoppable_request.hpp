#pragma once

#include "core/run/progress.hpp"
#include "gui/desktop/base/background.hpp"

#include <atomic>

namespace shardscope::desktop {

/// A LatestRequest whose work is also told to stop when it is superseded, dropped or destroyed.
class StoppableRequest {
public:
    StoppableRequest() = default;
    StoppableRequest(const StoppableRequest&) = delete;
    StoppableRequest& operator=(const StoppableRequest&) = delete;
    ~StoppableRequest() { stop(); }

    /// As LatestRequest::start, but `work` takes the WorkOptions to pass on.
    template <typename Work, typename Done>
    void start(Work work, Done done, LatestRequest::Failure failed)
    {
        stop();
        stop_ = {};
        running_ = true;
        percent_ = std::make_shared<std::atomic<int>>(0);
        WorkOptions options{.stop = stop_.get_token()};
        options.on_progress = [percent = percent_](const Progress& progress) {
            *percent = progress.total_bytes == 0 ? 0 : int(100 * progress.done_bytes / progress.total_bytes);
        };
        request_.start([work = std::move(work), options] { return work(options); },
                       [this, done = std::move(done)](auto&& result) {
                           running_ = false;
                           done(std::forward<decltype(result)>(result));
                       },
                       [this, failed = std::move(failed)](const QString& sentence) {
                           running_ = false;
                           failed(sentence);
                       });
    }

    void stop()
    {
        request_.drop();
        stop_.request_stop();
        running_ = false;
    }

    [[nodiscard]] bool is_running() const { return running_; }
    [[nodiscard]] int percent() const { return percent_ ? percent_->load() : 0; }

private:
    LatestRequest request_;
    std::stop_source stop_;
    std::shared_ptr<std::atomic<int>> percent_;
    bool running_ = false;
};

} // namespace shardscope::desktop
