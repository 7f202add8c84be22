#include "core/run/engine/local_tasks.hpp"

#include "core/storage/remote/waiting.hpp"

#include <utility>

namespace shardscope {
namespace {

constexpr std::uint64_t batch_bytes = std::uint64_t{256} << 10U;
constexpr std::size_t batch_leaves = 64;

std::uint64_t bytes_of_walk(const LeafWalk& walk)
{
    return (walk.region ? walk.region->element_count() : element_count(walk.type.shape)) * item_bytes(walk.type.dtype);
}

} // namespace

Workers::Task LocalTasks::take()
{
    while (true) {
        std::unique_lock lock(mutex_);
        remote::wait_polling(changed_, lock, [&] {
            return !open_.empty() || being_opened_ == 0 || ((has_more_leaves_ || waiting_) && !keeps_order_);
        });
        const bool is_over = open_.empty() && !has_more_leaves_ && !waiting_;
        const bool has_open = !open_.empty();
        lock.unlock();
        if (is_over) {
            return {};
        }
        if (Workers::Task task = has_open ? task_of_open_leaf() : task_of_new_leaves()) {
            return task;
        }
    }
}

Workers::Task LocalTasks::task_of_open_leaf()
{
    const std::scoped_lock lock(mutex_);
    if (auto box = open_.front()->next_task()) {
        return [leaf = open_.front(), box = *std::move(box)](WorkerMemory& memory) { leaf->run(box, memory); };
    }
    open_.pop_front();
    return {};
}

Workers::Task LocalTasks::task_of_new_leaves()
{
    const auto batch = std::make_shared<std::vector<LeafWalk>>();
    for (std::uint64_t size_bytes = 0;
         !waiting_ && has_more_leaves_ && size_bytes < batch_bytes && batch->size() < batch_leaves;) {
        waiting_ = next_();
        has_more_leaves_ = waiting_.has_value();
        if (waiting_ && bytes_of_walk(*waiting_) <= batch_bytes) {
            size_bytes += bytes_of_walk(*waiting_);
            batch->push_back(*std::exchange(waiting_, {}));
        }
    }
    if (!batch->empty()) {
        return [this, batch](WorkerMemory& memory) {
            for (LeafWalk& walk : *batch) {
                for (ActiveLeaf leaf(context_, std::move(walk)); const auto box = leaf.next_task();) {
                    leaf.run(*box, memory);
                }
            }
        };
    }
    if (!waiting_) {
        return {};
    }
    batch->push_back(*std::exchange(waiting_, {}));
    const std::scoped_lock lock(mutex_);
    ++being_opened_;
    return [this, batch](WorkerMemory& /*memory*/) { open_large(std::move(batch->front())); };
}

void LocalTasks::open_large(LeafWalk walk)
{
    // If this throws, the others learn of it as they poll.
    auto leaf = std::make_shared<ActiveLeaf>(context_, std::move(walk));
    const std::scoped_lock lock(mutex_);
    open_.push_back(std::move(leaf));
    --being_opened_;
    changed_.notify_all();
}

} // namespace shardscope
