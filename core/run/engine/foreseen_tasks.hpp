#pragma once

#include "core/run/engine/active_leaf.hpp"
#include "core/storage/read_ahead.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace shardscope {

/// The tasks of a walk over distant sources. A thread of its own goes ahead of the workers: it opens tensors many at a
/// time, works out the ranges that each task will read, and has them fetched.
class ForeseenTasks {
public:
    /// `context` and `next` must outlive this. `memory_bytes` is for what has been fetched and not yet read.
    ForeseenTasks(const WalkContext& context, const NextWalk& next, std::uint64_t memory_bytes, bool reads_everything);

    /// Empty at the end. Throws what went wrong ahead.
    Workers::Task take();

private:
    struct Step {
        std::shared_ptr<ActiveLeaf> leaf;
        Box box;
        ReadAhead::Ticket ticket;
        std::uint64_t size_bytes = 0;
    };

    void go_ahead(const std::stop_token& stop);
    std::vector<std::shared_ptr<ActiveLeaf>> open_more_leaves();
    void foresee(std::vector<Step> steps);

    const WalkContext& context_;
    const NextWalk& next_;
    bool has_more_leaves_ = true;
    std::uint64_t memory_bytes_;
    std::uint64_t gap_bytes_;
    ReadAhead read_ahead_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Step> ready_;
    std::uint64_t ready_bytes_ = 0;
    bool is_over_ = false;
    std::exception_ptr failure_;
    std::jthread scout_;
};

} // namespace shardscope
