#pragma once

#include "core/model/dtype.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardscope {

/// Sizes, offsets or strides, one for each dimension. A scalar has none.
using Shape = std::vector<std::int64_t>;

inline constexpr std::size_t max_dimensions = 32;
inline constexpr std::int64_t max_tensor_bytes = std::int64_t{1} << 50;

/// `shape` must have passed validate(), or lie within one that has.
std::int64_t element_count(const Shape& shape);

/// Strides in elements of a dense C-order array.
Shape dense_strides(const Shape& shape);

/// "[8, 4]"
std::string describe(const Shape& shape);

struct TensorType {
    DType dtype = DType::Float32;
    Shape shape;

    [[nodiscard]] std::uint64_t size_bytes() const;
    bool operator==(const TensorType&) const = default;
};

/// Throws Corrupt for a negative size, and Unsupported past max_dimensions or max_tensor_bytes.
void validate(const TensorType& type);

/// "bfloat16[8, 4]"
std::string describe(const TensorType& type);

/// The half-open region [offset, offset + shape) of a tensor.
struct Box {
    Shape offset;
    Shape shape;

    static Box whole(const Shape& shape);

    [[nodiscard]] std::size_t dimensions() const { return shape.size(); }
    [[nodiscard]] std::int64_t end(std::size_t dimension) const { return offset[dimension] + shape[dimension]; }
    [[nodiscard]] std::int64_t element_count() const { return shardscope::element_count(shape); }
    [[nodiscard]] bool empty() const;

    /// Safe on untrusted numbers.
    [[nodiscard]] bool lies_within(const Shape& bounds) const;

    /// The C-order position within this box of `point`, which is in the tensor's coordinates.
    [[nodiscard]] std::int64_t position_of(const Shape& point) const;

    auto operator<=>(const Box&) const = default;
};

bool overlaps(const Box& a, const Box& b);

/// The common elements, if there are any.
std::optional<Box> intersect(const Box& a, const Box& b);

/// "[0:4, 2:8]"
std::string describe(const Box& box);

} // namespace shardscope
