#include "core/formats/deepspeed/groups.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::deepspeed {
namespace {

using pickle::Node;

void advance(std::int64_t& position, std::int64_t count)
{
    if (count < 0 || count > max_tensor_bytes - position) {
        fail(ErrorKind::Corrupt, "it has a run of {} elements from {} on, which is impossible", count, position);
    }
    position += count;
}

/// Stages 1 and 2. `paddings` follow each parameter, and may be empty.
void place_end_to_end(Group& group, const std::vector<std::int64_t>& paddings)
{
    std::vector<std::int64_t> ends;
    ends.reserve(group.weights->size());
    std::int64_t held = 0;
    for (const Partition& partition : *group.weights) {
        advance(held, partition.length);
        ends.push_back(held);
    }
    if (!paddings.empty() && paddings.size() != group.parameters.size()) {
        fail(ErrorKind::Corrupt, "it has {}, but the optimizer's file has padding for {}",
             count_of(group.parameters.size(), "parameter"), paddings.size());
    }
    std::vector<std::int64_t> begins;
    begins.reserve(group.parameters.size());
    std::int64_t needed = 0;
    for (std::size_t i = 0; i < group.parameters.size(); ++i) {
        begins.push_back(needed);
        advance(needed, element_count(group.parameters[i].placement.shape));
        advance(needed, paddings.empty() ? 0 : paddings[i]);
    }
    // The whole is padded to a multiple of twice the ranks, and some optimizers save that padding.
    if (held < needed || held - needed >= 2 * std::ssize(ends)) {
        fail(ErrorKind::Corrupt, "its parameters have {}, but the ranks' files hold {}; copy one whole save",
             count_of(needed, "element"), held);
    }
    if (!std::ranges::is_sorted(*group.weights, std::greater{}, &Partition::length)) {
        fail(ErrorKind::Corrupt, "a later rank holds more of it than an earlier one, so their files are out of order");
    }
    for (std::size_t i = 0; i < group.parameters.size(); ++i) {
        Placement& placement = group.parameters[i].placement;
        placement = place_in_concatenation(placement.shape, begins[i], ends);
    }
}

/// Stage 3.
void place_evenly(Group& group, EvenCuts& cuts)
{
    std::int64_t needed = 0;
    for (Parameter& parameter : group.parameters) {
        parameter.placement = cuts.place(parameter.placement.shape, needed);
        advance(needed, cuts.run_length(parameter.placement.shape));
    }
    for (std::size_t rank = 0; rank < group.weights->size(); ++rank) {
        if (const std::int64_t held = (*group.weights)[rank].length; held != needed) {
            fail(ErrorKind::Corrupt,
                 "its parameters have {} for each rank, but the file of rank {} holds {}; copy one whole save",
                 count_of(needed, "element"), rank, held);
        }
    }
}

} // namespace

Shape shape_in(Node node)
{
    const TensorType type{DType::Float32, node.integers()};
    validate(type);
    return type.shape;
}

void place_parameters(std::vector<Group>& groups, const torch::SavedFile& model_file,
                      const torch::SavedFile& optimizer_file, const Scheme& scheme)
{
    const auto shapes = find_set(model_file.root(), "param_shapes");
    if (!shapes || !shapes->is(pickle::Kind::List)) {
        fail(ErrorKind::Unsupported, "it does not list its parameters by group, as DeepSpeed 0.6 and later do with "
                                     "ZeRO; convert it with the zero_to_fp32.py that was saved with it");
    }
    if (shapes->items().size() != groups.size()) {
        fail(ErrorKind::Corrupt, "it lists {} of parameters, but the optimizer's files hold {}; copy one whole save",
             count_of(shapes->items().size(), "group"), groups.size());
    }
    const auto paddings = find_set(entry(optimizer_file.root(), zero_key), "param_alignment_paddings");
    EvenCuts cuts(scheme.ranks);
    for (std::size_t i = 0; i < groups.size(); ++i) {
        with_context(fmt::format("group {}", i), [&] {
            for (const auto& [name, shape] : named_entries(shapes->items()[i])) {
                groups[i].parameters.push_back({std::string(name), {.shape = shape_in(shape)}});
            }
            if (scheme.stage == 3) {
                place_evenly(groups[i], cuts);
            } else {
                place_end_to_end(groups[i], paddings ? paddings->items()[i].integers() : Shape{});
            }
        });
    }
}

} // namespace shardscope::deepspeed
