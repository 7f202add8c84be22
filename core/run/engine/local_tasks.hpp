#pragma once

#include "core/run/engine/active_leaf.hpp"

#include <condition_variable>

namespace shardscope {

/// The tasks of a walk over local sources. Opening a tensor can mean reading and decoding, so that is a task too, and
/// nothing is read under the scheduler's lock. Tiny tensors share a task.
class LocalTasks {
public:
    /// `context` and `next` must outlive this. With `keeps_order`, no tensor starts before a large one is open.
    LocalTasks(const WalkContext& context, const NextWalk& next, bool keeps_order)
        : context_(context), next_(next), keeps_order_(keeps_order)
    {
    }

    /// Empty at the end. Not to be called twice at once.
    Workers::Task take();

private:
    Workers::Task task_of_open_leaf();
    Workers::Task task_of_new_leaves();
    void open_large(LeafWalk walk);

    const WalkContext& context_;
    const NextWalk& next_;
    bool keeps_order_;
    /// A large tensor that ended a batch of tiny ones.
    std::optional<LeafWalk> waiting_;
    bool has_more_leaves_ = true;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::shared_ptr<ActiveLeaf>> open_;
    std::size_t being_opened_ = 0;
};

} // namespace shardscope
