#include "core/storage/byte_cursor.hpp"

#include "core/model/fail.hpp"

namespace shardscope {
namespace {

template <typename Word>
void swap_words(std::span<std::byte> bytes)
{
    for (std::size_t at = 0; at + sizeof(Word) <= bytes.size(); at += sizeof(Word)) {
        Word word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        word = static_cast<Word>(__builtin_bswap64(word) >> (64 - 8 * sizeof word));
        std::memcpy(&bytes[at], &word, sizeof word);
    }
}

} // namespace

std::uint64_t ByteCursor::varint()
{
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const auto byte = number<std::uint8_t>();
        value |= std::uint64_t{byte & 0x7FU} << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    fail_short();
}

void ByteCursor::fail_short() const
{
    fail(Cause::Truncated, "{} is truncated or corrupt: a field runs past its end", what_);
}

std::function<void(std::span<std::byte>)> byte_swapper(DType dtype)
{
    switch (item_bytes(dtype) / (class_of(dtype) == DTypeClass::Complex ? 2 : 1)) {
    case 2: return swap_words<std::uint16_t>;
    case 4: return swap_words<std::uint32_t>;
    case 8: return swap_words<std::uint64_t>;
    default: return {};
    }
}

} // namespace shardscope
