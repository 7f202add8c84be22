#include "core/plan/computation.hpp"

#include "core/model/enum_names.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <tuple>

namespace shardscope {
namespace {

constexpr auto operation_names =
    std::to_array<std::string_view>({"gather", "view", "constant", "sum", "first", "equal", "scale", "ggml", "mxfp4",
                                     "low-rank", "add-scaled", "fp8-scales", "fp8-codes"});

} // namespace

std::string_view name_of(Operation operation)
{
    return operation_names[static_cast<std::size_t>(operation)];
}

std::optional<Operation> operation_named(std::string_view name)
{
    return enum_named<Operation>(operation_names, name);
}

bool ComputedTensor::operator==(const ComputedTensor& other) const
{
    const auto compared = [](const ComputedTensor& tensor) {
        return std::tie(tensor.operation, tensor.type, tensor.operands, tensor.numbers, tensor.sizes, tensor.variant,
                        tensor.pieces);
    };
    return compared(*this) == compared(other);
}

Recipe naming_rules(const Recipe& recipe)
{
    return {.marks = recipe.marks, .root = recipe.root, .edits = recipe.edits, .state_dict = recipe.state_dict};
}

std::vector<PlanSource> inputs_of(const Plan& plan)
{
    std::vector<PlanSource> inputs = plan.sources;
    if (plan.computed) {
        inputs.insert(inputs.end(), plan.computed->inputs.begin(), plan.computed->inputs.end());
    }
    return inputs;
}

Computing located_computing(const Plan& plan)
{
    Computing computing = plan.recipe.computing;
    if (plan.computed && plan.computed->inputs.size() > computing.averaged.size() + computing.adapters.size()) {
        const std::span inputs(plan.computed->inputs);
        std::ranges::transform(inputs.subspan(1, computing.averaged.size()), computing.averaged.begin(),
                               &PlanSource::location);
        std::ranges::transform(inputs.last(computing.adapters.size()), computing.adapters.begin(),
                               &PlanSource::location);
    }
    return computing;
}

} // namespace shardscope
