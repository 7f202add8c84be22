#include "core/formats/dcp/flattened.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shardscope::dcp {

Flattening Flattening::between(const Shape& shape, const Shape& stored)
{
    validate(TensorType{DType::UInt8, shape});
    Flattening found;
    for (std::size_t d = 0; d < shape.size() && d < stored.size() && stored[d] > 0 && shape[d] % stored[d] == 0; ++d) {
        found.counts_.push_back(stored[d]);
        found.block_.push_back(shape[d] / stored[d]);
    }
    if (found.block_.size() != shape.size() || found.stored_shape() != stored) {
        fail(Cause::Malformed, "it is stored as {}, which is no flattened form of its true shape {}", describe(stored),
             describe(shape));
    }
    return found;
}

std::optional<Flattening> Flattening::of(const Leaf& leaf)
{
    const auto saved = leaf.hints.find(blocks_hint);
    if (saved == leaf.hints.end() || !leaf.type) {
        return std::nullopt;
    }
    const Shape& shape = leaf.type->shape;
    const auto counts = split(saved->second, ',');
    Flattening found;
    for (std::size_t d = 0; d < shape.size(); ++d) {
        const std::int64_t count = counts.size() == shape.size() ? parse_integer(counts[d]).value_or(1) : 1;
        found.counts_.push_back(count > 0 && shape[d] > 0 ? std::gcd(count, shape[d]) : 1);
        found.block_.push_back(shape[d] / found.counts_.back());
    }
    return found;
}

std::string Flattening::hint() const
{
    return join(counts_, ",");
}

Shape Flattening::stored_shape() const
{
    Shape stored = counts_;
    stored.push_back(element_count(block_));
    return stored;
}

std::vector<Box> Flattening::blocks() const
{
    const Shape strides = dense_strides(counts_);
    std::vector<Box> boxes(element_count(counts_), Box::whole(block_));
    for (std::int64_t i = 0; i < std::ssize(boxes); ++i) {
        for (std::size_t d = 0; d < block_.size(); ++d) {
            boxes[i].offset[d] = i / strides[d] % counts_[d] * block_[d];
        }
    }
    return boxes;
}

Box Flattening::stored_box(const Box& block) const
{
    Box stored{Shape(block_.size() + 1), Shape(block_.size() + 1, 1)};
    for (std::size_t d = 0; d < block_.size(); ++d) {
        stored.offset[d] = block.offset[d] / std::max<std::int64_t>(block_[d], 1);
    }
    stored.shape.back() = element_count(block_);
    return stored;
}

std::vector<Flattening::Part> Flattening::parts_of(const Box& stored) const
{
    const Shape whole = stored_shape();
    if (stored.dimensions() != whole.size() || !stored.lies_within(whole) ||
        stored.element_count() != stored.shape.back()) {
        fail(Cause::Malformed, "its flattened piece {} does not lie within one block", describe(stored));
    }
    std::vector<Part> parts;
    const std::int64_t end = stored.end(block_.size());
    for (std::int64_t start = stored.offset.back(); start < end; start += parts.back().box.element_count()) {
        // The largest box that starts here and is one run of the block.
        Box box{Shape(block_.size()), Shape(block_.size(), 1)};
        std::int64_t position = start;
        std::int64_t most = end - start;
        bool grows = true;
        for (std::size_t d = block_.size(); d-- > 0;) {
            const std::int64_t within = position % block_[d];
            box.offset[d] = stored.offset[d] * block_[d] + within;
            if (grows) {
                box.shape[d] = std::clamp<std::int64_t>(most, 1, block_[d] - within);
                grows = box.shape[d] == block_[d];
            }
            position /= block_[d];
            most /= block_[d];
        }
        parts.push_back({std::move(box), start});
    }
    return parts;
}

} // namespace shardscope::dcp
