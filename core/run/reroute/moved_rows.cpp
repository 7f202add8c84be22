#include "core/run/reroute/moved_rows.hpp"

#include "core/formats/chunks/tensor_reader.hpp"

#include <algorithm>
#include <cstring>

namespace shardscope {
namespace {

constexpr std::int64_t longest_read_bytes = std::int64_t{1} << 20U;
/// Rows further apart are cheaper to read one by one.
constexpr std::int64_t longest_gap_bytes = std::int64_t{16} << 10U;

struct Saved {
    SourcePtr source;
    TensorReader reader;
    std::shared_ptr<const std::vector<std::int64_t>> old_rows;
};

class MovedRows final : public ByteSource {
public:
    MovedRows(std::shared_ptr<const Saved> saved, bool is_cursor)
        : saved_(std::move(saved)), old_rows_(*saved_->old_rows), is_cursor_(is_cursor),
          row_bytes_(static_cast<std::int64_t>(saved_->reader.type().size_bytes()) / saved_->reader.type().shape[0]),
          cursor_(saved_->reader, scratch_)
    {
    }

    [[nodiscard]] Message name() const override { return saved_->source->checkpoint().location; }
    [[nodiscard]] std::uint64_t size_bytes() const override { return old_rows_.size() * row_bytes_; }
    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        return std::make_unique<MovedRows>(saved_, true);
    }
    void check_whole() const override { saved_->reader.finish(); }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        if (!is_cursor_) {
            open_cursor()->read_at(offset_bytes, out);
            return;
        }
        require_range(offset_bytes, out.size());
        const std::size_t end = (offset_bytes + out.size() + row_bytes_ - 1) / row_bytes_;
        std::size_t skipped = offset_bytes % row_bytes_;
        for (std::size_t row = offset_bytes / row_bytes_; row < end;) {
            const std::size_t stop = end_of_read(row, end);
            const std::int64_t first = old_rows_[row];
            const std::byte* const rows = first < 0 ? nullptr : read_rows(first, old_rows_[stop - 1] + 1);
            for (; row < stop; ++row) {
                const auto part = out.first(std::min<std::size_t>(row_bytes_ - skipped, out.size()));
                if (rows == nullptr) {
                    std::ranges::fill(part, std::byte{0});
                } else {
                    std::memcpy(part.data(), rows + (old_rows_[row] - first) * row_bytes_ + skipped, part.size());
                }
                out = out.subspan(part.size());
                skipped = 0;
            }
        }
    }

private:
    [[nodiscard]] std::size_t end_of_read(std::size_t row, std::size_t end) const
    {
        std::size_t stop = row + 1;
        while (stop < end && old_rows_[row] >= 0 && old_rows_[stop] > old_rows_[stop - 1] &&
               (old_rows_[stop] - old_rows_[stop - 1] - 1) * row_bytes_ <= longest_gap_bytes &&
               (old_rows_[stop] - old_rows_[row]) * row_bytes_ < longest_read_bytes) {
            ++stop;
        }
        return stop;
    }

    const std::byte* read_rows(std::int64_t begin, std::int64_t end) const
    {
        Box box = Box::whole(saved_->reader.type().shape);
        box.offset[0] = begin;
        box.shape[0] = end - begin;
        const auto bytes = rows_.take(box.shape[0] * row_bytes_);
        cursor_.read(box, bytes);
        return bytes.data();
    }

    std::shared_ptr<const Saved> saved_;
    const std::vector<std::int64_t>& old_rows_;
    bool is_cursor_;
    std::int64_t row_bytes_;
    mutable Buffer scratch_;
    mutable Buffer rows_;
    mutable TensorCursor cursor_;
};

} // namespace

ByteSourcePtr moved_rows(SourcePtr source, std::size_t leaf, std::shared_ptr<const std::vector<std::int64_t>> old_rows)
{
    const Source& saved = *source;
    return std::make_shared<MovedRows>(
        std::shared_ptr<const Saved>(new Saved{std::move(source), {saved, leaf}, std::move(old_rows)}), false);
}

} // namespace shardscope
