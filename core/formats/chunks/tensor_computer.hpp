#pragma once

#include "core/model/box.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>

namespace shardscope {

struct ReadForecast;

/// How many elements met something that a person should hear of, though it does not stop a job.
struct Surprises {
    /// Finite values that became infinite, or were too large for their dtype.
    std::uint64_t overflows = 0;
    /// NaN that came of a value that was none.
    std::uint64_t new_nans = 0;
    /// Elements that cannot be averaged, and that differ between the checkpoints.
    std::uint64_t disagreements = 0;

    void operator+=(const Surprises& more)
    {
        overflows += more.overflows;
        new_nans += more.new_nans;
        disagreements += more.disagreements;
    }
    bool operator==(const Surprises&) const = default;
};

/// A tensor that is worked out as it is read. Shared by threads, each with its own Cursor.
class TensorComputer {
public:
    class Cursor {
    public:
        virtual ~Cursor() = default;
        /// Fills `out` with `box`, which is not empty, in C order.
        virtual void read(const Box& box, std::byte* out) = 0;
        /// The same into an array of those strides, if it can do that without a copy.
        virtual bool read_strided(const Box& /*box*/, std::byte* /*out*/, const Shape& /*out_strides*/)
        {
            return false;
        }
    };

    virtual ~TensorComputer() = default;

    /// `cache_bytes` is as for TensorCursor. The result must not outlive this.
    [[nodiscard]] virtual std::unique_ptr<Cursor> open_cursor(std::size_t cache_bytes) const = 0;
    /// As those of TensorReader, for all that it is made of.
    [[nodiscard]] virtual bool is_transposed() const = 0;
    virtual void forecast(const Box& box, ReadForecast& out) const = 0;
    virtual void finish() const = 0;
    [[nodiscard]] virtual Surprises take_surprises() const = 0;
};

} // namespace shardscope
