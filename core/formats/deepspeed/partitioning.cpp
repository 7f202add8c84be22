#include "core/formats/deepspeed/partitioning.hpp"

#include "core/model/fail.hpp"
#include "core/model/path.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shardscope::deepspeed {
namespace {

using NewParameters = std::vector<NewParameter>;
using ShapeByName = std::function<Shape(const std::string&)>;

std::string zero_option(std::string_view name)
{
    return fmt::format("ds_config/zero_optimization/{}", name);
}

void require_explained(bool holds, std::string_view what)
{
    if (!holds) {
        fail(ErrorKind::Conflict,
             "its saved configuration does not explain its {}, so those that DeepSpeed would expect are unknown; "
             "convert it with DeepSpeed's ds_to_universal.py",
             what);
    }
}

NewParameters parameters_as_saved(const Group& group)
{
    NewParameters parameters;
    parameters.reserve(group.parameters.size());
    for (const Parameter& parameter : group.parameters) {
        parameters.push_back({parameter.name, parameter.placement.shape, parameter.begin, parameter.padding});
    }
    return parameters;
}

/// For each place in the flat buffer, the position in the optimizer's list: they are dealt out to the ranks in turn.
std::vector<std::size_t> round_robin_order(std::size_t count, int ranks)
{
    std::vector<std::size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return i % static_cast<std::size_t>(ranks); });
    return order;
}

NewParameters dealt_anew(const NewParameters& saved, int saved_ranks, int ranks)
{
    NewParameters listed(saved.size());
    const auto saved_order = round_robin_order(saved.size(), saved_ranks);
    for (std::size_t i = 0; i < saved.size(); ++i) {
        listed[saved_order[i]] = saved[i];
    }
    NewParameters dealt;
    dealt.reserve(saved.size());
    for (const std::size_t i : round_robin_order(saved.size(), ranks)) {
        dealt.push_back(listed[i]);
    }
    return dealt;
}

/// Starts each at a multiple of `alignment`, and gives the end of the last.
std::int64_t put_end_to_end(NewParameters& parameters, std::int64_t alignment)
{
    std::int64_t end = 0;
    for (NewParameter& parameter : parameters) {
        parameter.begin = end;
        end += element_count(parameter.shape);
        parameter.padding = &parameter == &parameters.back() ? 0 : (alignment - end % alignment) % alignment;
        end += parameter.padding;
    }
    return end;
}

/// With parameter_alignment, each starts at a multiple of 16 bytes of the module's own dtype.
std::int64_t alignment_of(const SavedTree& model, const Group& group)
{
    constexpr std::int64_t alignment_bytes = 16;
    if (!model.value<bool>(zero_option("parameter_alignment")).value_or(false) || group.parameters.empty()) {
        return 1;
    }
    const Leaf* first = model.leaf("module/" + escape_key(group.parameters.front().name));
    require_explained(first != nullptr && first->type, "paddings");
    return alignment_bytes / std::gcd(alignment_bytes, static_cast<std::int64_t>(item_bytes(first->type->dtype)));
}

/// Old versions of DeepSpeed ignore round_robin_gradients in stage 1, and the files do not show whether it was used.
/// Those that record the alignment of parameters are recent enough.
bool is_round_robin(const Stage& saved, int ranks)
{
    if (ranks == saved.scheme.ranks || !has_zero_optimizer(saved) ||
        !saved.model.tree->value<bool>(zero_option("round_robin_gradients")).value_or(false)) {
        return false;
    }
    require_explained(saved.scheme.stage == 2 ||
                          entry(saved.optimizer.file->root(), zero_key).find("param_alignment_paddings"),
                      "order of parameters");
    return true;
}

NewGroup concatenated_anew(const Stage& saved, const Group& group, int ranks, const ShapeByName& shape_of)
{
    NewGroup result{&group, group.number, parameters_as_saved(group)};
    const std::int64_t alignment = has_zero_optimizer(saved) ? alignment_of(*saved.model.tree, group) : 1;
    put_end_to_end(result.parameters, alignment);
    require_explained(
        std::ranges::equal(result.parameters, group.parameters, {}, &NewParameter::padding, &Parameter::padding),
        "paddings");
    if (is_round_robin(saved, ranks)) {
        result.parameters = dealt_anew(result.parameters, saved.scheme.ranks, ranks);
    }
    for (NewParameter& parameter : result.parameters) {
        parameter.shape = shape_of(parameter.name);
    }
    result.end = put_end_to_end(result.parameters, alignment);
    // NCCL wants each partition to start at an even element.
    const std::int64_t unit = std::int64_t{2} * ranks;
    result.length = (result.end + unit - 1) / unit * 2;
    return result;
}

/// A sub-group ends once each rank holds `limit` elements of it.
std::vector<NewGroup> sub_groups_of(const NewParameters& parameters, int ranks, double limit)
{
    std::int64_t total = 0;
    for (const NewParameter& parameter : parameters) {
        total += even_run_length(parameter.shape, ranks);
    }
    std::vector<NewGroup> groups;
    for (NewParameter parameter : parameters) {
        if (groups.empty() ||
            (static_cast<double>(total) > limit && static_cast<double>(groups.back().length) >= limit)) {
            groups.emplace_back();
        }
        parameter.begin = groups.back().length;
        groups.back().length += even_run_length(parameter.shape, ranks);
        groups.back().parameters.push_back(std::move(parameter));
    }
    return groups;
}

double sub_group_limit(const SavedTree& model)
{
    constexpr double usual = 1e9;
    const std::string path = zero_option("sub_group_size");
    const auto whole = model.value<std::int64_t>(path);
    return whole ? static_cast<double>(*whole) : model.value<double>(path).value_or(usual);
}

/// `numbers` are those of the saved sub-groups of one of the optimizer's param_groups.
void add_sub_groups(Partitioning& result, const Stage& saved, std::size_t param_group,
                    const std::vector<std::int64_t>& numbers, const ShapeByName& shape_of)
{
    NewParameters parameters;
    std::vector<std::size_t> sizes;
    sizes.reserve(numbers.size());
    for (const std::int64_t number : numbers) {
        const Group& group = saved.groups.at(number);
        require_explained(
            std::ranges::equal(group.states, saved.groups.at(numbers.front()).states, {}, &State::key, &State::key),
            "sub-groups");
        std::ranges::move(parameters_as_saved(group), std::back_inserter(parameters));
        sizes.push_back(group.parameters.size());
    }
    const double limit = sub_group_limit(*saved.model.tree);
    require_explained(std::ranges::equal(sub_groups_of(parameters, saved.scheme.ranks, limit), sizes, {},
                                         [](const NewGroup& group) { return group.parameters.size(); }),
                      "sub-groups");
    for (NewParameter& parameter : parameters) {
        parameter.shape = shape_of(parameter.name);
    }
    for (NewGroup& group : sub_groups_of(parameters, result.ranks, limit)) {
        group.saved = &saved.groups.at(numbers.front());
        group.param_group = param_group;
        result.groups.push_back(std::move(group));
    }
}

} // namespace

std::int64_t even_run_length(const Shape& shape, int ranks)
{
    return EvenCuts(ranks).run_length(shape);
}

Run Partitioning::run_of(const NewGroup& group, const NewParameter& parameter, int rank) const
{
    const std::int64_t length = stage == 3 ? even_run_length(parameter.shape, ranks) : group.length;
    const std::int64_t first = rank * length - (stage == 3 ? 0 : parameter.begin);
    const auto within = [count = element_count(parameter.shape)](std::int64_t position) {
        return std::clamp<std::int64_t>(position, 0, count);
    };
    return {within(first), within(first + length), stage == 3 ? parameter.begin : within(first) - first};
}

std::int64_t Partitioning::padding_of(const NewGroup& group, int rank)
{
    return std::clamp<std::int64_t>((rank + 1) * group.length - group.end, 0, group.length);
}

Partitioning partition_anew(const Stage& saved, int ranks, const ShapeByName& shape_of)
{
    Partitioning result{saved.scheme.stage, ranks};
    if (result.stage < 3) {
        result.groups.reserve(saved.groups.size());
        for (const Group& group : saved.groups) {
            result.groups.push_back(concatenated_anew(saved, group, ranks, shape_of));
        }
        return result;
    }
    const pickle::Node inner = entry(entry(saved.optimizer.file->root(), zero_key), saved.scheme.inner_key);
    const pickle::Items param_groups = entry(inner, "param_groups").items();
    std::int64_t next = 0;
    for (std::size_t i = 0; i < param_groups.size(); ++i) {
        const auto numbers = entry(param_groups[i], "params").integers();
        for (const std::int64_t number : numbers) {
            require_explained(number == next++, "sub-groups");
        }
        add_sub_groups(result, saved, i, numbers, shape_of);
    }
    require_explained(next == std::ssize(saved.groups), "sub-groups");
    return result;
}

} // namespace shardscope::deepspeed
