#pragma once

#include "core/model/box.hpp"

#include <cstddef>
#include <memory>

namespace shardscope {

/// A tensor that is worked out as it is read. Shared by threads, each with its own Cursor.
class TensorComputer {
public:
    class Cursor {
    public:
        virtual ~Cursor() = default;
        /// Fills `out` with `box`, which is not empty, in C order.
        virtual void read(const Box& box, std::byte* out) = 0;
    };

    virtual ~TensorComputer() = default;

    /// `cache_bytes` is as for TensorCursor. The result must not outlive this.
    [[nodiscard]] virtual std::unique_ptr<Cursor> open_cursor(std::size_t cache_bytes) const = 0;
    /// As those of TensorReader, for all that it is made of.
    [[nodiscard]] virtual bool is_transposed() const = 0;
    virtual void finish() const = 0;
};

} // namespace shardscope
