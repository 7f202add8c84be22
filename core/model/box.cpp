#include "core/model/box.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope {

std::int64_t element_count(const Shape& shape)
{
    std::int64_t count = 1;
    for (const std::int64_t size : shape) {
        count *= size;
    }
    return count;
}

Shape dense_strides(const Shape& shape)
{
    Shape strides(shape.size(), 1);
    for (std::size_t d = shape.size(); d > 1; --d) {
        strides[d - 2] = strides[d - 1] * shape[d - 1];
    }
    return strides;
}

std::string describe(const Shape& shape)
{
    return fmt::format("[{}]", join(shape, ", "));
}

std::uint64_t TensorType::size_bytes() const
{
    return element_count(shape) * item_bytes(dtype);
}

void validate(const TensorType& type)
{
    if (type.shape.size() > max_dimensions) {
        fail(ErrorKind::Unsupported, "it has {} dimensions, and the limit is {}", type.shape.size(), max_dimensions);
    }
    // Zero sizes count as 1, so that the strides of an empty tensor cannot overflow either.
    auto bytes = static_cast<std::int64_t>(item_bytes(type.dtype));
    for (const std::int64_t size : type.shape) {
        if (size < 0) {
            fail(ErrorKind::Corrupt, "its shape {} has a negative size", describe(type.shape));
        }
        if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes) || bytes > max_tensor_bytes) {
            fail(ErrorKind::Unsupported, "{} passes the limit of {} for one tensor", describe(type),
                 format_bytes(max_tensor_bytes));
        }
    }
}

std::string describe(const TensorType& type)
{
    return fmt::format("{}{}", name_of(type.dtype), describe(type.shape));
}

Box Box::whole(const Shape& shape)
{
    return {Shape(shape.size(), 0), shape};
}

bool Box::empty() const
{
    return std::ranges::find(shape, 0) != shape.end();
}

bool Box::lies_within(const Shape& bounds) const
{
    if (offset.size() != bounds.size() || shape.size() != bounds.size()) {
        return false;
    }
    for (std::size_t d = 0; d < bounds.size(); ++d) {
        if (offset[d] < 0 || shape[d] < 0 || offset[d] > bounds[d] || shape[d] > bounds[d] - offset[d]) {
            return false;
        }
    }
    return true;
}

std::int64_t Box::position_of(const Shape& point) const
{
    std::int64_t position = 0;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        position = position * shape[d] + (point[d] - offset[d]);
    }
    return position;
}

bool overlaps(const Box& a, const Box& b)
{
    for (std::size_t d = 0; d < a.dimensions(); ++d) {
        if (std::max(a.offset[d], b.offset[d]) >= std::min(a.end(d), b.end(d))) {
            return false;
        }
    }
    return true;
}

std::optional<Box> intersect(const Box& a, const Box& b)
{
    if (!overlaps(a, b)) {
        return std::nullopt;
    }
    Box common = a;
    for (std::size_t d = 0; d < a.dimensions(); ++d) {
        common.offset[d] = std::max(a.offset[d], b.offset[d]);
        common.shape[d] = std::min(a.end(d), b.end(d)) - common.offset[d];
    }
    return common;
}

std::string describe(const Box& box)
{
    std::vector<std::string> ranges;
    for (std::size_t d = 0; d < std::min(box.offset.size(), box.shape.size()); ++d) {
        // Unsigned, because messages describe untrusted boxes too.
        const auto end = static_cast<std::uint64_t>(box.offset[d]) + static_cast<std::uint64_t>(box.shape[d]);
        ranges.push_back(fmt::format("{}:{}", box.offset[d], static_cast<std::int64_t>(end)));
    }
    return fmt::format("[{}]", join(ranges, ", "));
}

} // namespace shardscope
