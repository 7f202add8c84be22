#pragma once

#include "core/plan/computation.hpp"
#include "core/run/compute/operand.hpp"

#include <deque>
#include <vector>

namespace shardscope::compute {

/// What an Operation::LowRank adds to its weight, with both factors held in memory as float32. Safe from any thread.
class LowRankUpdate {
public:
    /// Reads the factors and, for DoRA, all of the weight for its norms. `tensor` must outlive this.
    LowRankUpdate(const ComputedTensor& tensor, const std::deque<TensorReader>& operands);

    /// Turns `tile` of the weight into that of the result.
    void apply(const Box& tile, std::span<float> weight, Buffer& product, Buffer& rounded) const;

private:
    void add_product(const Box& tile, std::span<float> weight, Buffer& product, Buffer& rounded) const;
    void divide_by_norms(std::vector<float>& magnitudes, const TensorReader& weight) const;

    const ComputedTensor& tensor_;
    bool is_linear_;
    std::size_t rank_;
    /// As in LowRankProduct, for the whole weight.
    std::vector<float> left_;
    std::vector<float> panels_;
    /// DoRA's, for each row of a linear layer and else for each column.
    std::vector<float> factors_;
};

} // namespace shardscope::compute
