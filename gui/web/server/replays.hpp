#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace shardscope::web {

/// The answers to the last requests that changed something. A client that heard no answer cannot know whether its
/// request arrived, so it sends it again under the same key. Safe from any thread.
class Replays {
public:
    /// What `work` gave for `key`, calling it only if it has given nothing yet.
    std::string once(const std::string& key, const std::function<std::string()>& work);

private:
    struct Entry {
        std::string key;
        std::mutex mutex;
        std::optional<std::string> answer;
    };

    std::shared_ptr<Entry> entry_for(const std::string& key);

    std::mutex mutex_;
    std::deque<std::shared_ptr<Entry>> entries_;
};

} // namespace shardscope::web
