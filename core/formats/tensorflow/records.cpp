#include "core/formats/tensorflow/records.hpp"

#include "core/model/fail.hpp"
#include "core/storage/byte_cursor.hpp"
#include "core/storage/crc.hpp"

#include <algorithm>

namespace shardscope::tensorflow {
namespace {

constexpr std::uint64_t inner_crc_bytes = 4;
constexpr std::uint64_t max_varint_bytes = 10;

/// Walks a piece, and takes its CRC as TensorFlow does: over each length as a fixed-width number, not as its varint.
class RecordWalk {
public:
    explicit RecordWalk(const ByteSource& bytes) : bytes_(bytes), name_(bytes.name()) {}

    /// `least_bytes` is the width in which the length counts, if it fits.
    std::uint64_t length(std::size_t least_bytes)
    {
        const std::string_view ahead = peek(max_varint_bytes);
        ByteCursor cursor(ahead, name_);
        const std::uint64_t length = cursor.varint();
        position_ += ahead.size() - cursor.rest().size();
        const auto wide = std::as_bytes(std::span(&length, 1));
        crc_ = crc_of(CrcKind::Crc32c, length > UINT32_MAX ? wide : wide.first(least_bytes), crc_);
        return length;
    }

    void pass(std::uint64_t size_bytes, std::string* copy = nullptr)
    {
        if (size_bytes > bytes_.size_bytes() - position_) {
            fail_checksum();
        }
        while (size_bytes > 0) {
            const std::string_view run = peek(1).substr(0, size_bytes);
            crc_ = crc_of(CrcKind::Crc32c, bytes_of(run), crc_);
            if (copy != nullptr) {
                *copy += run;
            }
            position_ += run.size();
            size_bytes -= run.size();
        }
    }

    void finish(const Piece& piece) const
    {
        if (position_ != bytes_.size_bytes() || crc_ != piece.crc) {
            fail_checksum();
        }
    }

private:
    [[noreturn]] void fail_checksum() const
    {
        fail(Cause::Checksum, "{}: its bytes fail their checksum; copy the file again", name_);
    }

    /// At least `least_bytes` from the position on, if that many are left.
    std::string_view peek(std::uint64_t least_bytes)
    {
        constexpr std::uint64_t window_bytes = std::uint64_t{1} << 20U;
        const std::uint64_t left = bytes_.size_bytes() - position_;
        if (position_ + std::min(least_bytes, left) > window_start_ + window_.size()) {
            window_start_ = position_;
            window_ = bytes_.read_string(position_, std::min(left, window_bytes));
        }
        return std::string_view(window_).substr(position_ - window_start_);
    }

    const ByteSource& bytes_;
    Message name_;
    std::string window_;
    std::uint64_t window_start_ = 0;
    std::uint64_t position_ = 0;
    std::uint32_t crc_ = 0;
};

} // namespace

void check_strings(const ByteSource& bytes, const Piece& piece)
{
    RecordWalk walk(bytes);
    std::uint64_t total_bytes = inner_crc_bytes;
    for (std::int64_t left = piece.box.element_count(); left > 0; --left) {
        total_bytes += walk.length(sizeof(std::uint32_t));
    }
    walk.pass(total_bytes);
    walk.finish(piece);
}

void check_variants(const ByteSource& bytes, const Piece& piece)
{
    RecordWalk walk(bytes);
    for (std::int64_t left = piece.box.element_count(); left > 0; --left) {
        walk.pass(walk.length(sizeof(std::uint64_t)));
        walk.pass(inner_crc_bytes);
    }
    walk.finish(piece);
}

std::vector<std::string> read_strings(const ByteSource& bytes, const Piece& piece)
{
    RecordWalk walk(bytes);
    std::vector<std::uint64_t> lengths;
    for (std::int64_t left = piece.box.element_count(); left > 0; --left) {
        lengths.push_back(walk.length(sizeof(std::uint32_t)));
    }
    walk.pass(inner_crc_bytes);
    std::vector<std::string> items;
    items.reserve(lengths.size());
    for (const std::uint64_t length : lengths) {
        walk.pass(length, &items.emplace_back());
    }
    walk.finish(piece);
    return items;
}

} // namespace shardscope::tensorflow
