#include "core/formats/native/rank_index.hpp"

#include "core/model/fail.hpp"
#include "core/model/kernels/buffer.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/mapping.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace shardscope::native {
namespace {

class BlockChecked final : public ByteSource, public Mappable {
public:
    enum class State : std::uint8_t { Unchecked, BeingChecked, Checked };
    /// By block, shared with all cursors.
    using States = std::shared_ptr<std::vector<std::atomic<State>>>;

    BlockChecked(ByteSourcePtr bytes, std::span<const Block> blocks, States states, bool is_cursor)
        : bytes_(std::move(bytes)), blocks_(blocks), states_(std::move(states)), is_cursor_(is_cursor)
    {
    }

    [[nodiscard]] Message name() const override { return bytes_->name(); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return blocks_.empty() ? 0 : blocks_.back().end_bytes; }
    [[nodiscard]] std::size_t cached_bytes() const override { return cache_.capacity(); }

    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        return std::make_unique<BlockChecked>(bytes_, blocks_, states_, true);
    }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        if (!is_cursor_) {
            open_cursor()->read_at(offset_bytes, out);
            return;
        }
        require_range(offset_bytes, out.size());
        auto i = static_cast<std::size_t>(std::ranges::upper_bound(blocks_, offset_bytes, {}, &Block::end_bytes) -
                                          blocks_.begin());
        while (!out.empty()) {
            // Whole blocks are read straight into place, and one that is needed in part is read whole only once.
            std::size_t stop = i;
            while (begin_of(i) == offset_bytes && stop < blocks_.size() &&
                   blocks_[stop].end_bytes <= offset_bytes + out.size() &&
                   blocks_[stop].end_bytes - offset_bytes <= std::max(written_block_bytes, size_of(i))) {
                ++stop;
            }
            const std::size_t size =
                std::min<std::uint64_t>(blocks_[std::max(stop, i + 1) - 1].end_bytes - offset_bytes, out.size());
            if (stop > i) {
                read_blocks(i, stop, out.first(size));
            } else if (cached_ == i || caches_unchecked(i)) {
                std::memcpy(out.data(), &cache_.take(size_of(i))[offset_bytes - begin_of(i)], size);
            } else {
                bytes_->read_at(offset_bytes, out.first(size));
            }
            i = std::max(stop, i + 1);
            offset_bytes += size;
            out = out.subspan(size);
        }
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        const auto first = std::ranges::upper_bound(blocks_, offset_bytes, {}, &Block::end_bytes);
        const auto last = std::ranges::lower_bound(blocks_, offset_bytes + size_bytes, {}, &Block::end_bytes);
        if (first <= last && last != blocks_.end()) {
            const std::uint64_t begin = begin_of(first - blocks_.begin());
            bytes_->forecast(begin, last->end_bytes - begin, out);
        }
    }

    [[nodiscard]] std::optional<FilePlace> place_of(std::uint64_t offset_bytes, std::uint64_t size_bytes) const override
    {
        return place_in_file(*bytes_, offset_bytes, size_bytes);
    }

private:
    [[nodiscard]] std::uint64_t begin_of(std::size_t i) const { return i == 0 ? 0 : blocks_[i - 1].end_bytes; }
    [[nodiscard]] std::size_t size_of(std::size_t i) const { return blocks_[i].end_bytes - begin_of(i); }

    void read_blocks(std::size_t first, std::size_t stop, std::span<std::byte> out) const
    {
        bytes_->read_at(begin_of(first), out);
        for (std::size_t i = first; i < stop; ++i) {
            if (digest_of(out.subspan(begin_of(i) - begin_of(first), size_of(i))) != blocks_[i].digest) {
                fail(Cause::Checksum,
                     "{} is corrupt: bytes {} to {} of the shard fail their checksum; copy the file again, or skip "
                     "this tensor",
                     name(), begin_of(i), blocks_[i].end_bytes);
            }
        }
    }

    /// Reads a block into the cache, unless a cursor has checked it already. Waits for one that is checking it.
    bool caches_unchecked(std::size_t i) const
    {
        std::atomic<State>& state = (*states_)[i];
        for (State seen = State::Unchecked; !state.compare_exchange_strong(seen, State::BeingChecked);
             seen = State::Unchecked) {
            if (seen == State::Checked) {
                return false;
            }
            state.wait(seen);
        }
        cached_.reset();
        try {
            read_blocks(i, i + 1, cache_.take(size_of(i)));
        } catch (...) {
            state = State::Unchecked;
            state.notify_all();
            throw;
        }
        cached_ = i;
        state = State::Checked;
        state.notify_all();
        return true;
    }

    ByteSourcePtr bytes_;
    std::span<const Block> blocks_;
    States states_;
    bool is_cursor_;
    mutable Buffer cache_;
    mutable std::optional<std::size_t> cached_;
};

[[noreturn]] void fail_malformed()
{
    fail(ErrorKind::Corrupt, "its index is malformed");
}

} // namespace

RankIndex RankIndex::decode(std::string_view bytes)
{
    const auto take = [&] {
        std::uint64_t word = 0;
        if (bytes.size() < sizeof word) {
            fail_malformed();
        }
        std::memcpy(&word, bytes.data(), sizeof word);
        bytes.remove_prefix(sizeof word);
        return word;
    };
    RankIndex index;
    for (std::uint64_t left = take(); left > 0; --left) {
        const Entry& entry = index.entries_.emplace_back(Entry{take(), take(), take(), take()});
        index.first_blocks_.push_back(index.blocks_.size());
        std::uint64_t end_bytes = 0;
        for (std::uint64_t i = 0; i < entry.block_count; ++i) {
            const std::uint64_t size = take();
            if (size == 0 || size > max_block_bytes) {
                fail_malformed();
            }
            end_bytes += size;
            index.blocks_.push_back({end_bytes, take()});
        }
    }
    return index;
}

std::vector<std::uint64_t> RankIndex::encode() const
{
    std::vector<std::uint64_t> words{entries_.size()};
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const Entry& entry = entries_[i];
        words.insert(words.end(), {entry.leaf, entry.shard, entry.offset_bytes, entry.block_count});
        std::uint64_t begin_bytes = 0;
        for (const Block& block : std::span(blocks_).subspan(first_blocks_[i], entry.block_count)) {
            words.insert(words.end(), {block.end_bytes - begin_bytes, block.digest});
            begin_bytes = block.end_bytes;
        }
    }
    return words;
}

void RankIndex::add(std::uint64_t leaf, std::uint64_t shard, std::uint64_t offset_bytes, std::span<const Block> blocks)
{
    entries_.push_back({leaf, shard, offset_bytes, blocks.size()});
    first_blocks_.push_back(blocks_.size());
    blocks_.insert(blocks_.end(), blocks.begin(), blocks.end());
}

std::pair<std::uint64_t, std::span<const Block>> RankIndex::find(std::uint64_t leaf, std::uint64_t shard) const
{
    const auto key = [](const Entry& entry) { return std::pair(entry.leaf, entry.shard); };
    const auto found = std::ranges::lower_bound(entries_, std::pair(leaf, shard), {}, key);
    if (found == entries_.end() || key(*found) != std::pair(leaf, shard)) {
        fail(ErrorKind::Corrupt, "its index lacks a shard that the manifest lists");
    }
    return {found->offset_bytes,
            std::span(blocks_).subspan(first_blocks_[found - entries_.begin()], found->block_count)};
}

std::string shard_dataset_name(std::string_view path, const Box& box)
{
    std::string name;
    for (const char c : path) {
        if (c == '|' || c == '\0') {
            name += fmt::format("%{:02X}", static_cast<int>(c));
        } else {
            name += c == '/' ? '|' : c;
        }
    }
    std::string ranges = describe(box);
    std::erase(ranges, ' ');
    return name + ranges;
}

ByteSourcePtr checked_by_blocks(ByteSourcePtr bytes, std::span<const Block> blocks)
{
    return std::make_shared<BlockChecked>(std::move(bytes), blocks,
                                          std::make_shared<BlockChecked::States::element_type>(blocks.size()), false);
}

} // namespace shardscope::native
