#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace shardscope::web {

/// The last few results of one kind, under numbers by which later requests name them. Safe from any thread.
template <typename Result>
class Recent {
public:
    using Ptr = std::shared_ptr<const Result>;

    explicit Recent(std::size_t most) : most_(most) {}

    std::int64_t add(Ptr result)
    {
        const std::scoped_lock lock(mutex_);
        const std::int64_t number = kept_.empty() ? 0 : kept_.rbegin()->first + 1;
        kept_.emplace(number, std::move(result));
        if (kept_.size() > most_) {
            kept_.erase(kept_.begin());
        }
        return number;
    }

    /// Null once it is forgotten.
    [[nodiscard]] Ptr find(std::int64_t number) const
    {
        const std::scoped_lock lock(mutex_);
        const auto found = kept_.find(number);
        return found != kept_.end() ? found->second : nullptr;
    }

    /// With its number; null if there is none.
    [[nodiscard]] std::pair<std::int64_t, Ptr> last() const
    {
        const std::scoped_lock lock(mutex_);
        return kept_.empty() ? std::pair<std::int64_t, Ptr>() : std::pair<std::int64_t, Ptr>(*kept_.rbegin());
    }

private:
    std::size_t most_;
    mutable std::mutex mutex_;
    std::map<std::int64_t, Ptr> kept_;
};

} // namespace shardscope::web
