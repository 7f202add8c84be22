#include "core/storage/decompress.hpp"

#include "core/model/fail.hpp"
#include "core/model/kernels/buffer.hpp"
#include "core/model/text.hpp"
#include "core/storage/read_ahead.hpp"

#include <zlib.h>
#include <zstd.h>

#include <array>
#include <atomic>

namespace shardscope {
namespace {

constexpr std::size_t step_bytes = std::size_t{256} << 10U;

/// Decodes one stream from its start.
class Decoder {
public:
    Decoder(const ByteSource& compressed, Compression compression)
        : compressed_(compressed), input_cursor_(compressed.open_cursor())
    {
        if (compression == Compression::Zstd) {
            zstd_ = ZSTD_createDCtx();
        }
        const int window_bits = compression == Compression::Zlib ? MAX_WBITS : -MAX_WBITS;
        if (compression == Compression::Zstd ? zstd_ == nullptr : inflateInit2(&zlib_, window_bits) != Z_OK) {
            throw std::bad_alloc();
        }
    }

    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;

    ~Decoder()
    {
        if (zstd_ != nullptr) {
            ZSTD_freeDCtx(zstd_);
        } else {
            inflateEnd(&zlib_);
        }
    }

    /// Fills `out` unless the stream ends first. Gives how many bytes it filled.
    std::size_t decode(std::span<std::byte> out)
    {
        std::size_t filled = 0;
        while (filled < out.size()) {
            if (input_.empty()) {
                refill(out.size());
            }
            if (at_end_ && (input_.empty() || zstd_ == nullptr)) {
                break;
            }
            const bool had_input = !input_.empty();
            const std::size_t produced =
                zstd_ != nullptr ? step_zstd(out.subspan(filled)) : step_zlib(out.subspan(filled));
            if (produced == 0 && !had_input && !at_end_) {
                fail(Cause::Truncated, "{} is truncated: its compressed data ends early; copy it again",
                     compressed_.name());
            }
            filled += produced;
        }
        return filled;
    }

private:
    void refill(std::size_t wanted_bytes)
    {
        // Whoever wants only a header must not set off a download of what follows it.
        constexpr std::size_t longest_head_bytes = 16384;
        const bool is_head = input_end_ == 0 && wanted_bytes <= longest_head_bytes;
        const std::size_t head_bytes = 2 * std::max<std::size_t>(wanted_bytes, 1024);
        const auto bytes = buffer_.take(
            std::min<std::uint64_t>(is_head ? head_bytes : step_bytes, compressed_.size_bytes() - input_end_));
        if (!is_head) {
            streaming_.reach(input_end_);
        }
        (input_cursor_ ? *input_cursor_ : compressed_).read_at(input_end_, bytes);
        input_end_ += bytes.size();
        input_ = bytes;
    }

    std::size_t step_zstd(std::span<std::byte> out)
    {
        ZSTD_inBuffer from{input_.data(), input_.size(), 0};
        ZSTD_outBuffer to{out.data(), out.size(), 0};
        const std::size_t result = ZSTD_decompressStream(zstd_, &to, &from);
        if (ZSTD_isError(result) != 0) {
            fail_decoding(ZSTD_getErrorName(result));
        }
        at_end_ = result == 0;
        input_ = input_.subspan(from.pos);
        return to.pos;
    }

    std::size_t step_zlib(std::span<std::byte> out)
    {
        const auto room = static_cast<uInt>(std::min<std::size_t>(out.size(), 1U << 30U));
        zlib_.next_in = reinterpret_cast<Bytef*>(input_.data());
        zlib_.avail_in = static_cast<uInt>(input_.size());
        zlib_.next_out = reinterpret_cast<Bytef*>(out.data());
        zlib_.avail_out = room;
        const int result = inflate(&zlib_, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            fail_decoding(zlib_.msg != nullptr ? zlib_.msg : "invalid data");
        }
        at_end_ = result == Z_STREAM_END;
        input_ = input_.last(zlib_.avail_in);
        return room - zlib_.avail_out;
    }

    [[noreturn]] void fail_decoding(const char* cause) const
    {
        fail(ErrorKind::Corrupt, "{} is corrupt: its compressed data cannot be decoded ({}); copy it again",
             compressed_.name(), cause);
    }

    const ByteSource& compressed_;
    std::unique_ptr<ByteSource> input_cursor_;
    Streaming streaming_{compressed_};
    ZSTD_DCtx* zstd_ = nullptr;
    z_stream zlib_{};
    Buffer buffer_;
    std::span<std::byte> input_;
    std::uint64_t input_end_ = 0;
    bool at_end_ = false;
};

class Decompressed final : public ByteSource {
public:
    Decompressed(ByteSourcePtr compressed, Compression compression, std::uint64_t size_bytes, bool is_cursor,
                 std::shared_ptr<std::atomic<bool>> has_ended)
        : compressed_(std::move(compressed)), compression_(compression), size_bytes_(size_bytes), is_cursor_(is_cursor),
          has_ended_(std::move(has_ended))
    {
    }

    [[nodiscard]] Message name() const override { return compressed_->name(); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }

    void check_whole() const override
    {
        if (compression_ == Compression::Zlib && !*has_ended_) {
            read_at(size_bytes_, {});
        }
        compressed_->check_whole();
    }

    /// Only the start of the stream, since its decoder fetches ahead for itself.
    void forecast(std::uint64_t offset_bytes, std::uint64_t /*size_bytes*/, ReadForecast& out) const override
    {
        constexpr std::uint64_t start_bytes = std::uint64_t{4} << 20U;
        if (offset_bytes == 0) {
            compressed_->forecast(0, start_bytes, out);
        }
    }

    [[nodiscard]] std::unique_ptr<ByteSource> open_cursor() const override
    {
        return std::make_unique<Decompressed>(compressed_, compression_, size_bytes_, true, has_ended_);
    }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        if (!is_cursor_) {
            open_cursor()->read_at(offset_bytes, out);
            return;
        }
        require_range(offset_bytes, out.size());
        if (!decoder_ || offset_bytes < position_) {
            decoder_ = std::make_unique<Decoder>(*compressed_, compression_);
            position_ = 0;
        }
        for (Buffer skipped; position_ < offset_bytes;) {
            decode(skipped.take(std::min<std::uint64_t>(step_bytes, offset_bytes - position_)));
        }
        decode(out);
        // Going on to the end of the stream is what checks its checksum, if it has one.
        if (std::array<std::byte, 1> extra{}; position_ == size_bytes_ && decoder_->decode(extra) != 0) {
            fail(ErrorKind::Corrupt, "{} is corrupt: its compressed data holds more than the {} bytes expected", name(),
                 size_bytes_);
        }
        if (position_ == size_bytes_) {
            *has_ended_ = true;
        }
    }

private:
    void decode(std::span<std::byte> out) const
    {
        const std::size_t filled = decoder_->decode(out);
        position_ += filled;
        if (filled < out.size()) {
            fail(Cause::Truncated, "{} is truncated: its compressed data holds {} bytes, but {} are expected", name(),
                 position_, size_bytes_);
        }
    }

    ByteSourcePtr compressed_;
    Compression compression_;
    std::uint64_t size_bytes_;
    bool is_cursor_;
    /// Whether any cursor has decoded the stream to its end.
    std::shared_ptr<std::atomic<bool>> has_ended_;
    mutable std::unique_ptr<Decoder> decoder_;
    mutable std::uint64_t position_ = 0;
};

} // namespace

ByteSourcePtr decompressed(ByteSourcePtr compressed, Compression compression, std::uint64_t size_bytes)
{
    return std::make_shared<Decompressed>(std::move(compressed), compression, size_bytes, false,
                                          std::make_shared<std::atomic<bool>>());
}

std::string decompress_all(const ByteSourcePtr& compressed, Compression compression, std::uint64_t limit_bytes)
{
    Decoder decoder(*compressed, compression);
    Buffer buffer;
    std::string bytes;
    const auto step = buffer.take(step_bytes);
    while (const std::size_t filled = decoder.decode(step)) {
        if (filled > limit_bytes - bytes.size()) {
            fail(ErrorKind::Unsupported, "{} decompresses to more than the limit of {} for such data",
                 compressed->name(), format_bytes(limit_bytes));
        }
        bytes.append(reinterpret_cast<const char*>(step.data()), filled);
    }
    return bytes;
}

} // namespace shardscope
