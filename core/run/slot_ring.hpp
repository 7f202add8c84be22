#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

namespace shardscope {

/// Carries tensors to or from a device through a few buffers of the caller's, which also makes the copies. One ring
/// serves one direction. Safe to use from several threads. After a throw, copies may still be under way.
class SlotRing {
public:
    /// Whole elements that follow each other in a tensor's C order, and their place in a slot, which is aligned.
    struct Run {
        std::size_t tensor = 0;
        std::uint64_t tensor_offset_bytes = 0;
        std::size_t slot_offset_bytes = 0;
        std::size_t size_bytes = 0;
    };

    /// Both are called from any thread, with no lock held, and never twice at once for one slot.
    struct Copier {
        /// Begins to copy the runs between the slot and the device.
        std::function<void(std::size_t slot, const std::vector<Run>& runs)> start;
        /// Returns once the copies that were begun for the slot are done.
        std::function<void(std::size_t slot)> wait;
    };

    /// Every element's size divides this.
    static constexpr std::size_t alignment_bytes = 16;

    /// Throws Usage unless there is a slot, and each has a multiple of alignment_bytes. They must outlive this.
    SlotRing(const std::vector<std::span<std::byte>>& slots, Copier copier);

    /// Takes whole elements for the device. A slot leaves once it is full, so small tensors share one.
    void put(std::size_t tensor, std::uint64_t offset_bytes, std::span<const std::byte> bytes);

    /// After the last put: returns once everything is on the device.
    void flush();

    /// Fetches any range of a tensor of `tensor_bytes`.
    void get(std::size_t tensor, std::uint64_t tensor_bytes, std::uint64_t offset_bytes, std::span<std::byte> out);

private:
    struct Slot {
        std::span<std::byte> memory;
        /// Put, and not yet started.
        std::vector<Run> runs;
        bool is_copying = false;
    };
    class Lease;

    void start(std::size_t slot);
    void wait(std::size_t slot);

    Copier copier_;
    std::vector<Slot> slots_;
    std::mutex mutex_;
    std::condition_variable returned_;
    /// The slots that no thread holds: those that are not copying, and then the others, the oldest first.
    std::deque<std::size_t> idle_;
};

} // namespace shardscope
