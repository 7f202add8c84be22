#include "gui/web/server/replays.hpp"

#include <algorithm>
#include <cstddef>

namespace shardscope::web {

std::string Replays::once(const std::string& key, const std::function<std::string()>& work)
{
    const std::shared_ptr<Entry> entry = entry_for(key);
    const std::scoped_lock lock(entry->mutex);
    if (!entry->answer) {
        entry->answer = work();
    }
    return *entry->answer;
}

std::shared_ptr<Replays::Entry> Replays::entry_for(const std::string& key)
{
    constexpr std::size_t most_kept = 16;
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find(entries_, key, &Entry::key); found != entries_.end()) {
        return *found;
    }
    if (entries_.size() == most_kept) {
        entries_.pop_front();
    }
    entries_.push_back(std::make_shared<Entry>());
    entries_.back()->key = key;
    return entries_.back();
}

} // namespace shardscope::web
