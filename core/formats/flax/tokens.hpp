#pragma once

#include "core/model/value.hpp"
#include "core/storage/byte_source.hpp"

namespace shardscope::flax {

/// The start of one msgpack item.
struct Token {
    enum class Kind : std::uint8_t { Scalar, Map, List, Text, Binary, Extension };

    Kind kind = Kind::Scalar;
    /// How many pairs, items or bytes follow.
    std::uint64_t size = 0;
    Value scalar;
    int extension = 0;
};

/// Reads msgpack from a file and can step over a payload, which msgpack libraries would have to hold in memory.
class TokenReader {
public:
    /// `file` must outlive this.
    explicit TokenReader(const ByteSource& file) : file_(file) {}

    /// These throw Corrupt, without the file's name.
    Token next();
    std::string take(std::uint64_t size_bytes);

    /// May pass the end of the file.
    void skip(std::uint64_t size_bytes) { position_ += size_bytes; }

    [[nodiscard]] std::uint64_t position() const { return position_; }

private:
    std::uint64_t big_endian(unsigned size_bytes);
    Token extension(std::uint64_t size_bytes);
    Value number(unsigned tag);

    const ByteSource& file_;
    std::uint64_t position_ = 0;
    std::uint64_t window_start_ = 0;
    std::string window_;
};

} // namespace shardscope::flax
