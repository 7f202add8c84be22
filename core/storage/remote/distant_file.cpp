#include "core/storage/remote/distant_file.hpp"

#include "core/storage/remote/waiting.hpp"

#include <algorithm>

namespace shardscope::remote {
namespace {

constexpr std::uint64_t header_page_bytes = 4096;

/// Short runs of files, of which the oldest go first. A file is opened anew by each reader that tries it, so these
/// belong to none.
class HeaderCache {
public:
    /// The service, the key and version, and the first byte.
    using Key = std::tuple<std::shared_ptr<const Service>, std::string, std::uint64_t>;

    /// Fills as much of the start of `out` as it has.
    std::size_t read(const Key& wanted, std::span<std::byte> out)
    {
        const std::scoped_lock lock(mutex_);
        const auto after = runs_.upper_bound(wanted);
        if (after == runs_.begin()) {
            return 0;
        }
        const auto& [key, bytes] = *std::prev(after);
        const std::uint64_t skipped = std::get<2>(wanted) - std::get<2>(key);
        if (std::get<0>(key) != std::get<0>(wanted) || std::get<1>(key) != std::get<1>(wanted) ||
            skipped >= bytes.size()) {
            return 0;
        }
        return bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), skipped);
    }

    void add(Key key, std::string bytes)
    {
        constexpr std::size_t most_bytes = std::size_t{16} << 20U;
        constexpr std::size_t overhead_bytes = 256;
        const std::scoped_lock lock(mutex_);
        if (const auto [run, is_new] = runs_.emplace(std::move(key), std::move(bytes)); is_new) {
            by_age_.push_back(run);
            size_bytes_ += run->second.size() + overhead_bytes;
        }
        for (; size_bytes_ > most_bytes; by_age_.pop_front()) {
            size_bytes_ -= by_age_.front()->second.size() + overhead_bytes;
            runs_.erase(by_age_.front());
        }
    }

private:
    std::mutex mutex_;
    std::map<Key, std::string> runs_;
    std::deque<std::map<Key, std::string>::iterator> by_age_;
    std::size_t size_bytes_ = 0;
};

} // namespace

DistantFile::DistantFile(std::shared_ptr<const Service> service, Object object, Message name)
    : service_(std::move(service)), object_(std::move(object)), name_(std::move(name))
{
}

void DistantFile::read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const
{
    require_range(offset_bytes, out.size());
    while (!out.empty()) {
        std::span<std::byte> part = out;
        if (read_foreseen(*this, offset_bytes, part) == 0) {
            read_unforeseen(offset_bytes, part);
        }
        offset_bytes += part.size();
        out = out.subspan(part.size());
    }
}

void DistantFile::read_ranges(std::span<const RangeRead> reads) const
{
    ReadForecast all;
    // A file of a few pages is better fetched once and cached than anew for each slice.
    const bool is_worth_joining = reads.size() > 1 && object_.size_bytes > 4 * header_page_bytes;
    for (const RangeRead& read : is_worth_joining ? reads : std::span<const RangeRead>()) {
        forecast(read.offset_bytes, read.out.size(), all);
    }
    // The rows of one tensor, so whatever lies between them is of that tensor too.
    const ReadAhead::Ticket ticket = ReadAhead::shared().fetch(all, ReadForecast::cheap_gap_bytes);
    ByteSource::read_ranges(reads);
}

void DistantFile::forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const
{
    if (offset_bytes < object_.size_bytes && size_bytes > 0) {
        out.ranges.push_back(
            {shared_from_this(), offset_bytes, std::min(size_bytes, object_.size_bytes - offset_bytes)});
    }
}

void DistantFile::fetch(std::uint64_t offset_bytes, std::span<std::byte> out) const
{
    service_->read(object_, offset_bytes, out);
}

void DistantFile::read_unforeseen(std::uint64_t offset_bytes, std::span<std::byte> out) const
{
    constexpr std::size_t longest_header_bytes = std::size_t{256} << 10U;
    constexpr std::size_t request_bytes = std::size_t{4} << 20U;
    if (out.size() >= longest_header_bytes) {
        in_parallel((out.size() + request_bytes - 1) / request_bytes, [&](std::size_t i) {
            const auto rest = out.subspan(i * request_bytes);
            fetch(offset_bytes + i * request_bytes, rest.first(std::min(rest.size(), request_bytes)));
        });
        return;
    }
    auto& cache = of_this_process<HeaderCache>();
    const std::string identity = fmt::format("{} {} {}", object_.size_bytes, object_.version, object_.key);
    // With no version, a later file of that name could not be told from this one.
    while (const std::size_t size =
               out.empty() || object_.version.empty() ? 0 : cache.read({service_, identity, offset_bytes}, out)) {
        offset_bytes += size;
        out = out.subspan(size);
    }
    if (out.empty()) {
        return;
    }
    const std::uint64_t begin = offset_bytes / header_page_bytes * header_page_bytes;
    const std::uint64_t end =
        (offset_bytes + out.size() + header_page_bytes - 1) / header_page_bytes * header_page_bytes;
    std::string bytes(std::min(end, object_.size_bytes) - begin, '\0');
    fetch(begin, std::as_writable_bytes(std::span(bytes)));
    bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset_bytes - begin);
    cache.add({service_, identity, begin}, std::move(bytes));
}

} // namespace shardscope::remote
