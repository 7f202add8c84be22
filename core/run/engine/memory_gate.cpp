#include "core/run/engine/memory_gate.hpp"

#include <algorithm>

namespace shardscope {

void MemoryGate::admit(WorkerMemory& memory, std::uint64_t size_bytes)
{
    constexpr std::uint64_t slack_bytes = std::uint64_t{4} << 20U;
    size_bytes = std::min(size_bytes, budget_bytes_);
    if (memory.admitted && size_bytes <= *memory.admitted && *memory.admitted <= 2 * size_bytes + slack_bytes &&
        next_turn_ == current_turn_) {
        return;
    }
    memory = {};
    const auto give_back = [this](const std::uint64_t* admitted) {
        const std::unique_ptr<const std::uint64_t> owned(admitted);
        const std::scoped_lock lock(mutex_);
        free_bytes_ += *owned;
        changed_.notify_all();
    };
    std::shared_ptr<const std::uint64_t> admitted(new std::uint64_t(size_bytes), give_back);
    std::unique_lock lock(mutex_);
    const std::uint64_t turn = next_turn_++;
    changed_.wait(lock, [&] { return turn == current_turn_ && size_bytes <= free_bytes_; });
    free_bytes_ -= size_bytes;
    ++current_turn_;
    changed_.notify_all();
    memory.admitted = std::move(admitted);
}

} // namespace shardscope
