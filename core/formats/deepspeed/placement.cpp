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

    std::int64_t needed = 0;
    for (std::size_t i = 0; i < group.parameters.size(); ++i) {
        group.parameters[i].begin = needed;
        group.parameters[i].padding = paddings.empty() ? 0 : paddings[i];
        advance(needed, element_count(group.parameters[i].placement.shape));
        advance(needed, group.parameters[i].padding);
    }
    // The whole is padded to a multiple of twice the ranks, and some optimizers save that padding.
    if (held < needed || held - needed >= 2 * std::ssize(ends)) {
        fail(ErrorKind::Corrupt, "its parameters have {}, but the ranks' files hold {}; copy one whole save",
             count_of(needed, "element"), held);
    }
    if (!std::ranges::is_sorted(*group.weights, std::greater{}, &Partition::length)) {
        fail(ErrorKind::Corrupt, "a later rank holds more of it than an earlier one, so their files are out of order");
    }
    for (Parameter& parameter : group.parameters) {
        parameter.placement = place_in_concatenation(parameter.placement.shape, parameter.begin, ends);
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

void place_whole_momentum(Group& group)
{
    group.has_whole_momentum = true;
    const auto state = std::ranges::find(group.states, momentum_key, &State::key);
    if (state == group.states.end() || state->as_saved.empty()) {
        return;
    }
    // Each element is taken from the rank that updates its weight.
    std::vector<std::int64_t> lengths(state->as_saved.size());
    std::vector<Placement> placements;
    placements.reserve(group.parameters.size());
    for (const Parameter& parameter : group.parameters) {
        const Shape& shape = parameter.placement.shape;
        Cut cut = *parameter.placement.cut;
        for (std::size_t piece = 0; piece < cut.pieces.size(); ++piece) {
            const int rank = cut.pieces.rank(piece);
            cut.starts[piece] = lengths[rank] + Box::whole(shape).position_of(cut.pieces.box(piece).offset);
            if (piece + 1 == cut.pieces.size() || cut.pieces.rank(piece + 1) != rank) {
                lengths[rank] += element_count(shape);
            }
        }
        placements.push_back({shape, std::make_shared<const Cut>(std::move(cut))});
    }
    const auto has_other_dtype = [&](const Partition& part) { return part.dtype != state->as_saved.front().dtype; };
    if (std::ranges::equal(state->as_saved, lengths, {}, &Partition::length) &&
        std::ranges::none_of(state->as_saved, has_other_dtype)) {
        state->moment = std::make_shared<const FlatBuffer>(state->as_saved);
        state->placements = std::move(placements);
        state->damage = {};
    }
}

void place_parameters(std::vector<Group>& groups, const torch::SavedFile& model_file,
                      const torch::SavedFile& optimizer_file, const Scheme& scheme)
{
    const auto shapes = find_set(model_file.root(), "param_shapes");
    if (!shapes || !shapes->is(pickle::Kind::List)) {
        fail(ErrorKind::Unsupported, "it does not list its parameters by group, as DeepSpeed 0.6 and later do with "
                                     "ZeRO; convert it with the zero_to_fp32.py that was saved with it");
    }
    const std::size_t saved_groups = groups.empty() ? 0 : groups.back().number + 1;
    if (shapes->items().size() != saved_groups) {
        fail(ErrorKind::Corrupt, "it lists {} of parameters, but the optimizer's files hold {}; copy one whole save",
             count_of(shapes->items().size(), "group"), saved_groups);
    }
    const auto paddings = find_set(entry(optimizer_file.root(), zero_key), "param_alignment_paddings");
    EvenCuts cuts(scheme.ranks);
    for (Group& group : groups) {
        const std::size_t i = group.number;
        with_context(fmt::format("group {}", i), [&] {
            for (const auto& [name, shape] : named_entries(shapes->items()[i])) {
                group.parameters.push_back({std::string(name), {.shape = shape_in(shape)}});
            }
            if (scheme.stage == 3) {
                place_evenly(group, cuts);
            } else {
                place_end_to_end(group, paddings ? paddings->items()[i].integers() : Shape{});
            }
        });
    }
}

} // namespace shardscope::deepspeed
