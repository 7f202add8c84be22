#include "core/storage/crc.hpp"

#include "core/model/fail.hpp"
#include "core/model/kernels/buffer.hpp"
#include "core/storage/mapping.hpp"
#include "core/storage/read_ahead.hpp"
#include "core/storage/remote/waiting.hpp"

#include <isa-l/crc.h>

#include <map>
#include <mutex>

namespace shardscope {
namespace {

/// The product of two polynomials modulo the CRC's, all with their bits reflected.
std::uint32_t multiply(std::uint32_t a, std::uint32_t b, std::uint32_t polynomial)
{
    std::uint32_t product = 0;
    for (; a != 0; a <<= 1U) {
        product ^= (a >> 31U) * b;
        b = b >> 1U ^ (b & 1U) * polynomial;
    }
    return product;
}

/// The CRCs of the disjoint runs that have been read, merged wherever they touch.
class Tally {
public:
    Tally(CrcKind kind, std::uint32_t expected, std::string what)
        : kind_(kind), expected_(expected), what_(std::move(what))
    {
    }

    void add(const ByteSource& source, std::uint64_t begin, std::span<const std::byte> bytes)
    {
        const std::uint64_t end = begin + bytes.size();
        // Scattered short reads are left for complete() to cover, so that the runs stay few.
        constexpr std::size_t shortest_new_run_bytes = std::size_t{64} << 10U;
        const auto is_wanted = [&] {
            const auto next = runs_.lower_bound(begin);
            const std::uint64_t previous_end = next == runs_.begin() ? 0 : std::prev(next)->second.end;
            return begin < end && previous_end <= begin && (next == runs_.end() || end <= next->first) &&
                   (previous_end == begin || bytes.size() >= shortest_new_run_bytes);
        };
        std::unique_lock lock(mutex_);
        if (is_wanted()) {
            lock.unlock();
            const std::uint32_t crc = crc_of(kind_, bytes);
            lock.lock();
            if (is_wanted()) {
                insert(begin, {end, crc});
            }
        }
        if (!runs_.empty() && runs_.begin()->first == 0 && runs_.begin()->second.end == source.size_bytes() &&
            runs_.begin()->second.crc != expected_) {
            fail(Cause::Checksum,
                 "{} is corrupt: {} fails its checksum (expected {:08x}, found {:08x}); copy the file again",
                 source.name(), what_, expected_, runs_.begin()->second.crc);
        }
    }

    void complete(const ByteSource& source)
    {
        const auto cursor = source.open_cursor();
        Buffer buffer;
        Streaming streaming(source);
        while (true) {
            const auto [begin, end] = first_gap(source.size_bytes());
            const auto bytes = buffer.take(std::min(end - begin, std::uint64_t{1} << 20U));
            if (!bytes.empty()) {
                remote::poll_waiting();
                streaming.reach(begin, end);
                (cursor ? *cursor : source).read_at(begin, bytes);
            }
            add(source, begin, bytes);
            if (bytes.empty()) {
                return;
            }
        }
    }

private:
    struct Run {
        std::uint64_t end;
        std::uint32_t crc;
    };

    std::pair<std::uint64_t, std::uint64_t> first_gap(std::uint64_t size_bytes)
    {
        const std::scoped_lock lock(mutex_);
        auto next = runs_.begin();
        const std::uint64_t begin = next != runs_.end() && next->first == 0 ? next++->second.end : 0;
        return {begin, next == runs_.end() ? size_bytes : next->first};
    }

    void insert(std::uint64_t begin, Run run)
    {
        if (const auto next = runs_.find(run.end); next != runs_.end()) {
            run = {next->second.end, combine_crcs(kind_, run.crc, next->second.crc, next->second.end - run.end)};
            runs_.erase(next);
        }
        if (const auto next = runs_.lower_bound(begin); next != runs_.begin() && std::prev(next)->second.end == begin) {
            Run& previous = std::prev(next)->second;
            previous = {run.end, combine_crcs(kind_, previous.crc, run.crc, run.end - begin)};
        } else {
            runs_.emplace(begin, run);
        }
    }

    CrcKind kind_;
    std::uint32_t expected_;
    std::string what_;
    std::mutex mutex_;
    std::map<std::uint64_t, Run> runs_;
};

class CrcChecked final : public ByteSource, public Mappable {
public:
    CrcChecked(ByteSourcePtr bytes, std::shared_ptr<Tally> tally) : bytes_(std::move(bytes)), tally_(std::move(tally))
    {
    }

    [[nodiscard]] Message name() const override { return bytes_->name(); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return bytes_->size_bytes(); }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        bytes_->read_at(offset_bytes, out);
        tally_->add(*bytes_, offset_bytes, out);
    }

    void read_ranges(std::span<const RangeRead> reads) const override
    {
        bytes_->read_ranges(reads);
        for (const RangeRead& read : reads) {
            tally_->add(*bytes_, read.offset_bytes, read.out);
        }
    }

    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        auto cursor = bytes_->open_cursor();
        return cursor ? std::make_unique<CrcChecked>(std::move(cursor), tally_) : nullptr;
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        bytes_->forecast(offset_bytes, size_bytes, out);
    }

    void check_whole() const override
    {
        tally_->complete(*bytes_);
        bytes_->check_whole();
    }

    [[nodiscard]] std::optional<FilePlace> place_of(std::uint64_t offset_bytes, std::uint64_t size_bytes) const override
    {
        return place_in_file(*bytes_, offset_bytes, size_bytes);
    }

private:
    ByteSourcePtr bytes_;
    std::shared_ptr<Tally> tally_;
};

} // namespace

std::uint32_t crc_of(CrcKind kind, std::span<const std::byte> bytes, std::uint32_t before)
{
    // ISA-L's CRC32C takes an int length and no const, and neither inverts its input nor its result.
    auto* data = const_cast<unsigned char*>(reinterpret_cast<const unsigned char*>(bytes.data()));
    if (kind == CrcKind::Crc32) {
        return crc32_gzip_refl(before, data, bytes.size());
    }
    constexpr std::size_t step = std::size_t{1} << 30U;
    std::uint32_t crc = ~before;
    for (std::size_t done = 0; done < bytes.size(); done += step) {
        crc = crc32_iscsi(data + done, static_cast<int>(std::min(step, bytes.size() - done)), crc);
    }
    return ~crc;
}

std::uint32_t combine_crcs(CrcKind kind, std::uint32_t first, std::uint32_t second, std::uint64_t second_size_bytes)
{
    const std::uint32_t polynomial = kind == CrcKind::Crc32 ? 0xEDB88320 : 0x82F63B78;
    std::uint32_t shift = 0x00800000; // x^8: one byte.
    for (; second_size_bytes != 0; second_size_bytes >>= 1U) {
        first = (second_size_bytes & 1U) != 0 ? multiply(shift, first, polynomial) : first;
        shift = multiply(shift, shift, polynomial);
    }
    return first ^ second;
}

ByteSourcePtr checked_by_crc(ByteSourcePtr bytes, CrcKind kind, std::uint32_t expected, std::string what)
{
    return std::make_shared<CrcChecked>(std::move(bytes), std::make_shared<Tally>(kind, expected, std::move(what)));
}

} // namespace shardscope
