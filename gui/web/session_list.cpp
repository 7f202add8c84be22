#include "gui/web/session_list.hpp"

#include "gui/web/server/http.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::web {

void SessionList::add_named(OpenCheckpointPtr opened)
{
    Slot slot{.origin = named_++, .location = opened->outline.checkpoint().location, .merge = opened->merge};
    slot.session = std::make_shared<ServedSession>(std::move(opened));
    slots_.push_back(std::move(slot));
}

std::size_t SessionList::derive(std::size_t from, const std::string& location, const std::vector<MergeRule>& merge,
                                Opener open)
{
    const std::scoped_lock lock(mutex_);
    const std::size_t first = slots_[from].origin;
    const auto found = std::ranges::find_if(slots_, [&](const Slot& slot) {
        return slot.origin == first && slot.location == location && slot.merge == merge;
    });
    if (found != slots_.end()) {
        return static_cast<std::size_t>(found - slots_.begin());
    }
    if (slots_.size() >= max_numbers) {
        throw Refusal(429, "this server has opened too many steps and joinings; start it again");
    }
    slots_.push_back({.origin = first, .location = location, .merge = merge, .open = std::move(open)});
    return slots_.size() - 1;
}

std::size_t SessionList::size() const
{
    const std::scoped_lock lock(mutex_);
    return slots_.size();
}

std::size_t SessionList::origin(std::size_t number) const
{
    const std::scoped_lock lock(mutex_);
    return slots_[number].origin;
}

std::string SessionList::location(std::size_t number) const
{
    const std::scoped_lock lock(mutex_);
    return slots_[number].location;
}

std::shared_ptr<ServedSession> SessionList::at(std::size_t number)
{
    std::unique_lock lock(mutex_);
    Slot& slot = slots_[number];
    slot.last_use = ++uses_;
    if (slot.session) {
        return slot.session;
    }
    lock.unlock();
    const std::scoped_lock alone(opening_);
    // Only the holder of opening_ sets or drops a session.
    auto session = slot.session ? slot.session : std::make_shared<ServedSession>(slot.open());
    lock.lock();
    slot.session = session;
    close_idle();
    return session;
}

void SessionList::close_idle()
{
    std::vector<Slot*> idle;
    for (Slot& slot : slots_) {
        // A request or a task at work holds a second pointer.
        if (slot.open && slot.session.use_count() == 1 && slot.session->now().revision == 0) {
            idle.push_back(&slot);
        }
    }
    std::ranges::sort(idle, std::greater{}, &Slot::last_use);
    for (std::size_t i = max_idle; i < idle.size(); ++i) {
        idle[i]->session.reset();
    }
}

} // namespace shardscope::web
