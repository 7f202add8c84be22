#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

namespace shardscope::pickle {

/// A vector of 32-bit words. The parser adds several for each opcode, and compilers do not inline std::vector's
/// push_back into so large a loop, which cost a third of its time.
class WordList {
public:
    using Word = std::uint32_t;

    WordList() = default;
    WordList(std::initializer_list<Word> words) { append({words.begin(), words.size()}); }

    [[nodiscard, gnu::always_inline]] std::size_t size() const { return size_; }
    [[nodiscard]] std::size_t capacity() const { return capacity_; }
    [[nodiscard, gnu::always_inline]] Word* data() { return words_.get(); }
    [[nodiscard, gnu::always_inline]] const Word* data() const { return words_.get(); }
    [[gnu::always_inline]] Word& operator[](std::size_t position) { return data()[position]; }
    [[gnu::always_inline]] const Word& operator[](std::size_t position) const { return data()[position]; }
    [[nodiscard, gnu::always_inline]] std::span<const Word> from(std::size_t first) const
    {
        return {data() + first, size_ - first};
    }

    /// Adds `count` words, which the caller must set.
    [[gnu::always_inline]] Word* extend(std::size_t count)
    {
        if (capacity_ - size_ < count) [[unlikely]] {
            reserve(std::max(2 * capacity_, size_ + count));
        }
        size_ += count;
        return data() + size_ - count;
    }

    [[gnu::always_inline]] void push_back(Word word) { *extend(1) = word; }

    /// `more` must lie in another list.
    [[gnu::always_inline]] void append(std::span<const Word> more)
    {
        Word* to = extend(more.size());
        for (const Word word : more) {
            *to++ = word;
        }
    }

    /// `size` is at most size().
    [[gnu::always_inline]] void truncate(std::size_t size) { size_ = size; }

    [[gnu::noinline]] void reserve(std::size_t capacity)
    {
        if (capacity > capacity_) {
            auto larger = std::make_unique_for_overwrite<Word[]>(capacity); // NOLINT(*-avoid-c-arrays)
            std::copy_n(data(), size_, larger.get());
            words_ = std::move(larger);
            capacity_ = capacity;
        }
    }

private:
    std::unique_ptr<Word[]> words_; // NOLINT(*-avoid-c-arrays): a vector would write to every page that it reserves
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

} // namespace shardscope::pickle
