#pragma once

#include "core/plan/plan.hpp"

namespace shardscope {

struct Derivation;
using DerivationPtr = std::shared_ptr<const Derivation>;

/// How a tensor follows from saved ones, as the recipe says it. The planner turns this into pieces, and the checker
/// follows it back from each piece to see whether that reads the right elements.
struct Derivation {
    enum class Step : std::uint8_t {
        Saved,     ///< `leaf` as it is.
        Transpose, ///< The input's dimension axes[d] comes d-th.
        Reshape,   ///< The input's elements in C order.
        Slice,     ///< The input from `offset` on.
        Pad,       ///< The input, and zeros beyond its end.
        Concat,    ///< The inputs end to end along `dimension`.
    };

    Step step = Step::Saved;
    /// Of the result.
    Shape shape;
    std::vector<DerivationPtr> inputs;
    LeafRef leaf;
    std::vector<std::size_t> axes;
    Shape offset;
    std::size_t dimension = 0;
};

inline DerivationPtr derive(Derivation derivation)
{
    return std::make_shared<const Derivation>(std::move(derivation));
}

} // namespace shardscope
