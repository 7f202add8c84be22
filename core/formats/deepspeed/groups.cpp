#include "core/formats/deepspeed/groups.hpp"

#include "core/formats/torch/tensors.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"

#include <algorithm>

namespace shardscope::deepspeed {
namespace {

using pickle::Items;
using pickle::Kind;
using pickle::Node;

constexpr std::string_view stage_3_weights_key = "fp32_flat_groups";

/// The stage is a number or an enum. The BF16 optimizer, which partitions as stage 1 does, records none.
int stage_in(Node zero)
{
    if (zero.find(stage_3_weights_key)) {
        return 3;
    }
    const auto stage = find_set(zero, "zero_stage");
    if (!stage) {
        return 1;
    }
    const Node last = stage->is(Kind::Object) ? stage->arguments()[stage->arguments().size() - 1] : *stage;
    return (last.is(Kind::String) ? last.text() == "gradients" : last.integer() == 2) ? 2 : 1;
}

/// For each group, the dict of its state, if it has any. An "elastic" checkpoint has a list of them.
std::vector<std::optional<Node>> states_in(const std::optional<Node>& inner, std::size_t groups)
{
    std::vector<std::optional<Node>> states(groups);
    if (!inner) {
        return states;
    }
    const bool is_list = inner->is(Kind::List);
    const Items items = is_list ? inner->items() : entry(*inner, "state").entries();
    for (std::size_t i = 0; i < items.size(); i += is_list ? 1 : 2) {
        const std::size_t group = is_list ? i : items[i].integer();
        if (group >= groups) {
            fail(ErrorKind::Corrupt, "it has optimizer state number {}, but only {}", group, count_of(groups, "group"));
        }
        states[group] = items[is_list ? i : i + 1];
    }
    return states;
}

bool is_scalar(torch::SavedFile& file, std::string_view key, Node node)
{
    if (const auto tensor = torch::dense_tensor(file, node)) {
        return tensor->saved.type.shape.empty() || (key == "step" && element_count(tensor->saved.type.shape) == 1);
    }
    return node.is(Kind::Int) || node.is(Kind::Float) || node.is(Kind::Bool) || node.is(Kind::None) ||
           node.is(Kind::String);
}

/// Collects the partitions of one group, rank by rank.
class GroupReader {
public:
    void add_rank(torch::SavedFile& file, Node weights, const std::optional<Node>& state, std::int64_t padding,
                  std::optional<int> rank)
    {
        auto partition = partition_in(file, weights);
        if (!partition || (!weights_.empty() && partition->dtype != weights_.front().dtype)) {
            fail(ErrorKind::Corrupt, "its weights are not flat tensors of one dtype");
        }
        partition->rank = rank;
        weights_.push_back(*std::move(partition));
        for (const auto& [key, node] : named_entries(state)) {
            if (weights_.size() == 1) {
                keys_.emplace_back(key);
                if (!is_scalar(file, key, node)) {
                    moments_.try_emplace(keys_.back());
                }
            }
            if (const auto moment = moments_.find(key); moment != moments_.end()) {
                auto part = partition_in(file, node);
                if (part) {
                    part->rank = rank;
                }
                if (part && key == momentum_key) {
                    momenta_.resize(weights_.size(), Partition{.dtype = part->dtype});
                    momenta_.back() = *part;
                }
                extend(moment->second, std::move(part), padding);
            }
        }
    }

    Group finish() &&
    {
        Group group;
        group.states.reserve(keys_.size());
        for (const std::string& key : keys_) {
            State& state = group.states.emplace_back(State{.key = key});
            const auto moment = moments_.find(key);
            if (moment == moments_.end()) {
                continue;
            }
            if (key == momentum_key && !momenta_.empty()) {
                state.as_saved = momenta_;
                state.as_saved.resize(weights_.size(), Partition{.dtype = momenta_.front().dtype});
            }
            if (moment->second.size() == weights_.size()) {
                state.moment = std::make_shared<const FlatBuffer>(std::move(moment->second));
            } else {
                state.damage = say(Cause::Unsupported,
                                   "the optimizer's '{}' does not have one value for each weight on every "
                                   "rank, so it cannot be told apart by parameter; skip it",
                                   key);
            }
        }
        group.weights = std::make_shared<const FlatBuffer>(std::move(weights_));
        return group;
    }

private:
    /// A part that does not fit is left out, so that the moment ends up short of a rank.
    void extend(FlatBuffer& moment, std::optional<Partition> part, std::int64_t padding) const
    {
        if (part && moment.size() + 1 == weights_.size() && fits(*part, padding) &&
            (moment.empty() || part->dtype == moment.front().dtype)) {
            moment.push_back(*std::move(part));
        }
    }

    /// Stages 1 and 2 strip the padding from the last weights, but not from their moments. Old versions do not record
    /// it, and there the first rank shows the full length.
    [[nodiscard]] bool fits(const Partition& moment, std::int64_t padding) const
    {
        const std::int64_t excess = moment.length - weights_.back().length;
        return excess == 0 || (excess > 0 && (excess == padding || moment.length == weights_.front().length));
    }

    FlatBuffer weights_;
    /// Of rank 0's state. Those that are not scalars are in `moments_` too.
    std::vector<std::string> keys_;
    std::map<std::string, FlatBuffer, std::less<>> moments_;
    FlatBuffer momenta_;
};

/// By group, and then by the experts that a rank holds.
using GroupReaders = std::vector<std::vector<GroupReader>>;

void read_rank(GroupReaders& readers, torch::SavedFile& file, const Scheme& scheme, int rank, const RankOrder& order)
{
    const Node zero = entry(file.root(), zero_key);
    const Items weights = entry(zero, scheme.weights_key).items();
    if (rank == 0) {
        readers.resize(weights.size());
    } else if (weights.size() != readers.size()) {
        fail(ErrorKind::Corrupt, "it has {}, but rank 0 has {}, so they are of different saves",
             count_of(weights.size(), "group"), readers.size());
    }
    const bool has_experts = !scheme.partition_counts.empty();
    if (has_experts && scheme.partition_counts.size() != readers.size()) {
        fail(ErrorKind::Corrupt, "it has {}, but gives the ranks of {}", count_of(readers.size(), "group"),
             scheme.partition_counts.size());
    }
    const auto states = states_in(find_set(zero, scheme.inner_key), readers.size());
    const auto paddings = find_set(zero, "group_paddings");
    const auto holder = order.first || has_experts ? std::optional(order.first.value_or(0) + rank) : std::nullopt;
    for (std::size_t i = 0; i < readers.size(); ++i) {
        const std::int64_t partitions = has_experts ? scheme.partition_counts[i] : scheme.ranks;
        const std::int64_t expert_ranks = scheme.ranks / partitions;
        readers[i].resize(expert_ranks);
        readers[i][order.is_data_before_experts ? rank / partitions : rank % expert_ranks].add_rank(
            file, weights[i], states[i], paddings ? paddings->items()[i].integer() : 0, holder);
    }
}

} // namespace

Scheme scheme_of(const torch::SavedFile& optimizer_file, const Location& folder)
{
    bool has_own_topology = false;
    Scheme scheme = with_context(optimizer_file.name(), [&] {
        const Node zero = entry(optimizer_file.root(), zero_key);
        const Node count = entry(zero, "partition_count");
        const auto counts = count.is(Kind::Int) ? std::vector{count.integer()} : count.integers();
        const std::int64_t ranks = counts.empty() ? 0 : std::ranges::max(counts);
        if (ranks < 1 || ranks > max_ranks) {
            fail(ErrorKind::Corrupt, "it gives {} as the number of ranks, which must be 1 to {}", ranks, max_ranks);
        }
        if (std::ranges::any_of(counts, [&](std::int64_t each) { return each < 1 || ranks % each != 0; })) {
            fail(ErrorKind::Corrupt, "its groups are partitioned over {} ranks, which do not all divide {}",
                 describe(counts), ranks);
        }
        const int stage = stage_in(zero);
        const bool has_experts = std::ranges::min(counts) != ranks;
        has_own_topology = (has_experts && stage == 3) || find_set(zero, "ds_zero_partition_groups");
        return stage == 3 ? Scheme{stage, static_cast<int>(ranks), stage_3_weights_key, zero_key}
                          : Scheme{stage, static_cast<int>(ranks), "single_partition_of_fp32_groups",
                                   "base_optimizer_state", has_experts ? counts : Shape()};
    });
    if (has_own_topology) {
        refuse(folder, "expert-parallel in stage 3", "its groups are partitioned over different ranks");
    }
    return scheme;
}

std::vector<Group> read_groups(const FileSet& set, StateFiles& files, torch::SavedFile& first, const Scheme& scheme,
                               const RankOrder& order)
{
    GroupReaders readers;
    with_context(first.name(), [&] { read_rank(readers, first, scheme, 0, order); });
    for (int rank = 1; rank < scheme.ranks; ++rank) {
        const auto file = files.open(set.optimizer_file(rank));
        if (const Scheme own = scheme_of(*file, set.folder()); own != scheme) {
            fail(ErrorKind::Corrupt,
                 "{} is of stage {} on {}, but rank 0's file of stage {} on {}; copy one whole save", file->name(),
                 own.stage, count_of(own.ranks, "rank"), scheme.stage, scheme.ranks);
        }
        with_context(file->name(), [&] { read_rank(readers, *file, scheme, rank, order); });
    }
    const auto inner = find_set(entry(first.root(), zero_key), scheme.inner_key);
    const std::string_view below = inner && inner->is(Kind::List) ? "" : "/state";
    std::vector<Group> groups;
    groups.reserve(readers.size());
    for (std::size_t number = 0; number < readers.size(); ++number) {
        int expert_rank = 0;
        for (GroupReader& reader : readers[number]) {
            Group& group = groups.emplace_back(std::move(reader).finish());
            group.state_path = fmt::format("{}/{}{}/{}", zero_key, scheme.inner_key, below, number);
            group.number = number;
            group.expert_rank = expert_rank++;
            group.expert_ranks = static_cast<int>(readers[number].size());
        }
    }
    return groups;
}

} // namespace shardscope::deepspeed
