#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

namespace shardscope {

/// Remembers what slow work gave for the key that was asked for last. Safe from any thread: callers with the same key
/// share one run of the work, and work that hangs holds up no other key. A failure is not remembered.
template <typename Key, typename Value>
class LastResult {
public:
    template <typename Work>
    Value get(const Key& key, const Work& work)
    {
        const std::shared_ptr<Entry> entry = entry_for(key);
        const std::scoped_lock lock(entry->mutex);
        if (!entry->value) {
            entry->value = work();
        }
        return *entry->value;
    }

private:
    struct Entry {
        explicit Entry(Key asked) : key(std::move(asked)) {}

        Key key;
        std::mutex mutex;
        std::optional<Value> value;
    };

    std::shared_ptr<Entry> entry_for(const Key& key)
    {
        std::shared_ptr<Entry> stale; // Freed after the lock is released.
        const std::scoped_lock lock(mutex_);
        if (!last_ || last_->key != key) {
            stale = std::exchange(last_, std::make_shared<Entry>(key));
        }
        return last_;
    }

    std::mutex mutex_;
    std::shared_ptr<Entry> last_;
};

} // namespace shardscope
