#pragma once

#include "core/storage/byte_source.hpp"

#include <deque>
#include <vector>

/// Fetching from distant stores what is known to be read soon. A read that was foreseen is served from memory, and any
/// other goes to the store as usual, so a wrong forecast costs only time.
namespace shardscope {

namespace remote {
class DistantFile;
class BlockQueue;
} // namespace remote

/// Ranges of distant files, in the order in which they will be read. See ByteSource::forecast.
struct ReadForecast {
    struct Range {
        std::shared_ptr<const remote::DistantFile> file;
        std::uint64_t offset_bytes = 0;
        std::uint64_t size_bytes = 0;
    };

    /// Within one tensor, fetching over a gap this short is cheaper than another request.
    static constexpr std::uint64_t cheap_gap_bytes = std::uint64_t{128} << 10U;

    std::vector<Range> ranges;

    [[nodiscard]] std::uint64_t size_bytes() const;
};

/// As ByteSource::forecast, for `payload_bytes` that lie somewhere within `envelope`, after a short header that has not
/// been read yet.
void forecast_enveloped(const ByteSource& envelope, std::uint64_t payload_bytes, std::uint64_t offset_bytes,
                        std::uint64_t size_bytes, ReadForecast& out);

/// Keeps many requests in flight, in the order of the forecasts, within a budget of memory.
class ReadAhead {
public:
    /// What was fetched for it is kept for as long as this is. It must not outlive its ReadAhead.
    using Ticket = std::shared_ptr<const void>;

    explicit ReadAhead(std::uint64_t memory_bytes);
    ReadAhead(const ReadAhead&) = delete;
    ReadAhead& operator=(const ReadAhead&) = delete;
    ~ReadAhead();

    /// Ranges of one file that touch, or lie within `gap_bytes`, share requests. Safe from any thread.
    [[nodiscard]] Ticket fetch(const ReadForecast& forecast, std::uint64_t gap_bytes = 0) const;

    /// For reads that have no budget of their own.
    static const ReadAhead& shared();

private:
    std::shared_ptr<remote::BlockQueue> queue_;
};

/// Stays ahead of one reader that goes through a source from front to back. It does nothing for a local one.
class Streaming {
public:
    /// `source` must outlive this.
    explicit Streaming(const ByteSource& source) : source_(source) {}

    /// Call it before each read. Nothing from `end_bytes` on is fetched.
    void reach(std::uint64_t offset_bytes, std::uint64_t end_bytes = UINT64_MAX);

private:
    const ByteSource& source_;
    bool is_local_ = false;
    std::uint64_t foreseen_end_bytes_ = 0;
    /// It starts short, since many readers stop early.
    std::size_t depth_ = 0;
    /// Each with the end of its range.
    std::deque<std::pair<std::uint64_t, ReadAhead::Ticket>> tickets_;
};

} // namespace shardscope
