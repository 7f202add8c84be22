#include "core/storage/read_ahead.hpp"

#include "core/storage/remote/blocks.hpp"
#include "core/storage/remote/waiting.hpp"

#include <algorithm>
#include <numeric>

namespace shardscope {
namespace {

/// The ranges joined, in the order in which their first parts came.
std::vector<ReadForecast::Range> joined_ranges(const ReadForecast& forecast, std::uint64_t gap_bytes)
{
    const auto& ranges = forecast.ranges;
    std::vector<std::size_t> order(ranges.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](std::size_t i) { return std::pair(ranges[i].file.get(), ranges[i].offset_bytes); });
    std::vector<std::pair<std::size_t, ReadForecast::Range>> runs;
    for (const std::size_t i : order) {
        const ReadForecast::Range& next = ranges[i];
        if (auto* const last = runs.empty() ? nullptr : &runs.back().second;
            last != nullptr && last->file == next.file &&
            next.offset_bytes <= last->offset_bytes + last->size_bytes + gap_bytes) {
            last->size_bytes = std::max(last->size_bytes, next.offset_bytes + next.size_bytes - last->offset_bytes);
            runs.back().first = std::min(runs.back().first, i);
        } else {
            runs.emplace_back(i, next);
        }
    }
    std::ranges::sort(runs, {}, [](const auto& run) { return run.first; });
    std::vector<ReadForecast::Range> joined(runs.size());
    std::ranges::transform(runs, joined.begin(), [](auto& run) { return std::move(run.second); });
    return joined;
}

struct SharedReadAhead {
    ReadAhead instance{std::uint64_t{48} << 20U};
};

} // namespace

std::uint64_t ReadForecast::size_bytes() const
{
    return std::transform_reduce(ranges.begin(), ranges.end(), std::uint64_t{0}, std::plus{},
                                 [](const Range& range) { return range.size_bytes; });
}

void forecast_enveloped(const ByteSource& envelope, std::uint64_t payload_bytes, std::uint64_t offset_bytes,
                        std::uint64_t size_bytes, ReadForecast& out)
{
    const std::uint64_t rest_bytes = envelope.size_bytes() - payload_bytes;
    if (rest_bytes <= ReadForecast::cheap_gap_bytes) {
        envelope.forecast(0, rest_bytes, out);
        envelope.forecast(offset_bytes, size_bytes + rest_bytes, out);
    }
}

ReadAhead::ReadAhead(std::uint64_t memory_bytes) : queue_(std::make_shared<remote::BlockQueue>(memory_bytes)) {}

ReadAhead::~ReadAhead()
{
    queue_->wait_for_abandoned();
}

ReadAhead::Ticket ReadAhead::fetch(const ReadForecast& forecast, std::uint64_t gap_bytes) const
{
    return forecast.ranges.empty() ? nullptr : queue_->claim(joined_ranges(forecast, gap_bytes));
}

const ReadAhead& ReadAhead::shared()
{
    return remote::of_this_process<SharedReadAhead>().instance;
}

void Streaming::reach(std::uint64_t offset_bytes, std::uint64_t end_bytes)
{
    constexpr std::uint64_t step_bytes = std::uint64_t{2} << 20U;
    constexpr std::size_t deepest = 8;
    // So little is fetched in one read anyway, and is then in the cache of headers for the next reader.
    constexpr std::uint64_t short_bytes = std::uint64_t{64} << 10U;
    if (is_local_ || source_.size_bytes() <= short_bytes) {
        return;
    }
    depth_ = std::max<std::size_t>(depth_, 1);
    while (!tickets_.empty() && tickets_.front().first <= offset_bytes) {
        tickets_.pop_front();
        depth_ = std::min(2 * depth_, deepest);
    }
    end_bytes = std::min(end_bytes, source_.size_bytes());
    foreseen_end_bytes_ = std::max(foreseen_end_bytes_, offset_bytes);
    while (tickets_.size() < depth_ && foreseen_end_bytes_ < end_bytes && !is_local_) {
        const std::uint64_t size = std::min(step_bytes, end_bytes - foreseen_end_bytes_);
        ReadForecast forecast;
        source_.forecast(foreseen_end_bytes_, size, forecast);
        is_local_ = forecast.ranges.empty();
        foreseen_end_bytes_ += size;
        tickets_.emplace_back(foreseen_end_bytes_, is_local_ ? nullptr : ReadAhead::shared().fetch(forecast));
    }
}

} // namespace shardscope
