#pragma once

#include "core/state/batch_sampler.hpp"

#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>

namespace shardscope {

template <typename Batch>
struct Dataset {
    std::int64_t items = 0;
    std::string fingerprint;
    /// Called on other threads, for several batches at once.
    std::function<Batch(const std::vector<std::int64_t>& items)> load;
};

/// One rank's batches, loaded ahead. For one thread at a time. Batches in flight are not state: a copy goes on from
/// the last delivered batch and loads the others again.
template <typename Batch>
class Loader {
public:
    /// Throws as require_same_dataset and validate(LoaderState) do, and Usage for a rank that the state lacks.
    Loader(Dataset<Batch> dataset, LoaderState state, std::int64_t rank, std::size_t prefetch = 2)
        : sampler_(adopt(std::move(state), dataset)), load_(std::make_shared<const Load>(std::move(dataset.load))),
          rank_(rank), prefetch_(prefetch)
    {
        static_cast<void>(sampler_.batches(rank));
    }

    /// The next step's batch. A rank that runs out a step before the others gets a batch of no items, so that all
    /// ranks' states stay equal. At the end of the epoch it returns nothing once, and the next epoch begins.
    /// If loading throws, so does this, and the batch is not consumed.
    std::optional<Batch> next()
    {
        if (step_ == sampler_.steps()) {
            begin_epoch(1);
            return std::nullopt;
        }
        if (!order_) {
            order_ = std::make_shared<const EpochOrder>(state());
        }
        auto& queue = in_flight_.queue;
        for (auto step = step_ + std::ssize(queue); step < sampler_.steps() && queue.size() <= prefetch_; ++step) {
            queue.push_back(std::async(
                std::launch::async,
                [load = load_, items = order_->items_at(sampler_.positions(rank_, step))] { return (*load)(items); }));
        }
        try {
            std::optional<Batch> batch(queue.front().get());
            queue.pop_front();
            ++step_;
            return batch;
        } catch (...) {
            queue.clear();
            throw;
        }
    }

    /// Abandons the pass. The next one has the same epoch's order, from its start.
    void restart() { begin_epoch(0); }

    /// Counts delivered batches only.
    [[nodiscard]] LoaderState state() const { return sampler_.after(step_); }

private:
    using Load = decltype(Dataset<Batch>::load);

    /// A copy is empty. Dropping a batch waits for its thread.
    struct InFlight {
        InFlight() = default;
        InFlight(const InFlight& /*other*/) {}
        InFlight& operator=(const InFlight& other)
        {
            if (this != &other) {
                queue.clear();
            }
            return *this;
        }

        std::deque<std::future<Batch>> queue;
    };

    static LoaderState adopt(LoaderState state, const Dataset<Batch>& dataset)
    {
        require_same_dataset(state, dataset.items, dataset.fingerprint);
        if (state.fingerprint.empty()) {
            state.fingerprint = dataset.fingerprint;
        }
        return state;
    }

    void begin_epoch(std::int64_t epochs_later)
    {
        in_flight_.queue.clear();
        LoaderState start = state();
        start.epoch += epochs_later;
        start.consumed.clear();
        sampler_ = BatchSampler(std::move(start));
        order_.reset();
        step_ = 0;
    }

    BatchSampler sampler_;
    /// Shared with the threads, so that nothing it has captured is copied for each batch.
    std::shared_ptr<const Load> load_;
    std::int64_t rank_;
    std::size_t prefetch_;
    std::int64_t step_ = 0;
    std::shared_ptr<const EpochOrder> order_;
    InFlight in_flight_;
};

} // namespace shardscope
