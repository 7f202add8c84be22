#include "core/formats/codecs/packed_bits.hpp"

namespace shardscope {
namespace {

class Unpacked final : public ByteSource {
public:
    Unpacked(ByteSourcePtr packed, unsigned width_bits) : packed_(std::move(packed)), width_bits_(width_bits) {}

    [[nodiscard]] Message name() const override { return packed_->name(); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return packed_->size_bytes() * per_byte(); }
    void check_whole() const override { packed_->check_whole(); }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        const std::size_t skip = offset_bytes % per_byte();
        const std::string packed =
            packed_->read_string(offset_bytes / per_byte(), (skip + out.size() + per_byte() - 1) / per_byte());
        const auto mask = static_cast<std::byte>((1U << width_bits_) - 1);
        for (std::size_t i = 0, bit = skip * width_bits_; i < out.size(); ++i, bit += width_bits_) {
            out[i] = static_cast<std::byte>(packed[bit / 8]) >> (bit % 8) & mask;
        }
    }

    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override
    {
        packed_->forecast(offset_bytes / per_byte(), size_bytes / per_byte() + 1, out);
    }

private:
    [[nodiscard]] unsigned per_byte() const { return 8 / width_bits_; }

    ByteSourcePtr packed_;
    unsigned width_bits_;
};

} // namespace

ByteSourcePtr unpacked(ByteSourcePtr packed, int width_bits)
{
    return width_bits < 8 ? std::make_shared<Unpacked>(std::move(packed), width_bits) : packed;
}

} // namespace shardscope
