#include "core/formats/deepspeed/optimizer.hpp"
#include "core/formats/deepspeed/rewrite.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

namespace shardscope::deepspeed {
namespace {

class OptimizerDrafter {
public:
    OptimizerDrafter(const Rewrite& rewrite, int rank)
        : rewrite_(rewrite), saved_(rewrite.saved()), cuts_(rewrite.partitioning()), rank_(rank),
          file_(*saved_.optimizer.tree)
    {
        const auto inner = find_set(entry(saved_.optimizer.file->root(), zero_key), saved_.scheme.inner_key);
        is_elastic_ = inner && inner->is(pickle::Kind::List);
        if (is_elastic_ && !rewrite.has_state()) {
            fail(ErrorKind::Conflict,
                 "DeepSpeed cannot resume from an elastic checkpoint without the optimizer's state; keep it");
        }
    }

    FileDraft run() &&
    {
        for (const Leaf& saved : saved_.optimizer.tree->checkpoint().leaves) {
            add(saved);
        }
        return std::move(file_);
    }

private:
    using Keys = std::vector<std::string>;

    /// If `saved` lies in `branch`, has `make` add all of that, once.
    template <typename Make>
    bool remake(const Leaf& saved, std::string_view branch, const Make& make)
    {
        const std::string path = fmt::format("{}/{}", zero_key, branch);
        const bool is_within = lies_in(saved.path, path);
        if (is_within && done_.insert(path).second) {
            std::invoke(make, *this, path);
        }
        return is_within;
    }

    void add(const Leaf& saved)
    {
        const std::string inner(saved_.scheme.inner_key);
        if (remake(saved, saved_.scheme.weights_key, &OptimizerDrafter::add_weights) ||
            remake(saved, is_elastic_ ? inner : inner + "/state", &OptimizerDrafter::add_states) ||
            remake(saved, "group_paddings", &OptimizerDrafter::add_group_paddings) ||
            remake(saved, "param_alignment_paddings", &OptimizerDrafter::add_alignment_paddings) ||
            remake(saved, "param_slice_mappings", &OptimizerDrafter::add_slices)) {
            return;
        }
        const Keys keys = keys_of(saved.path);
        const auto path_in_tree = [&](int dropped) {
            return "optimizer/" + path_of(Keys(keys.begin() + dropped, keys.end()));
        };
        const std::string_view key = keys.size() > 1 && keys[0] == zero_key ? std::string_view(keys[1]) : "";
        const bool is_of_param_group = key == inner && keys.size() > 4 && keys[2] == "param_groups";
        if (key == "partition_count") {
            file_.add_value(saved.path, std::int64_t{cuts_.ranks});
        } else if (is_of_param_group && keys[4] == "params") {
            remake(saved, fmt::format("{}/param_groups/{}/params", inner, keys[3]),
                   [&](auto& /*self*/, const std::string& path) {
                       add_numbers(path, parse_integer(keys[3]).value_or(0));
                   });
        } else if (is_of_param_group) {
            rewrite_.copy(file_, path_in_tree(2), saved);
        } else if (key.empty() || key == inner || is_layout_key(key)) {
            file_.keep(saved);
        } else {
            rewrite_.copy(file_, path_in_tree(1), saved);
        }
    }

    void add_numbers(const std::string& path, std::size_t param_group)
    {
        std::vector<std::int64_t> numbers;
        for (std::int64_t i = 0; i < std::ssize(cuts_.groups); ++i) {
            if (cuts_.groups[i].param_group == param_group) {
                numbers.push_back(i);
            }
        }
        file_.add_integers(path, {ContainerKind::List}, numbers);
    }

    /// The BF16 optimizer keeps the padding of its weights, and counts all of it as the last rank's.
    [[nodiscard]] std::int64_t stripped_padding(const NewGroup& group) const
    {
        return cuts_.stage < 3 && has_zero_optimizer(saved_) ? Partitioning::padding_of(group, rank_) : 0;
    }

    void add_group_paddings(const std::string& path)
    {
        std::vector<std::int64_t> paddings;
        paddings.reserve(cuts_.groups.size());
        for (const NewGroup& group : cuts_.groups) {
            const bool takes_all = !has_zero_optimizer(saved_) && rank_ + 1 == cuts_.ranks;
            paddings.push_back(takes_all ? group.length * cuts_.ranks - group.end : stripped_padding(group));
        }
        file_.add_integers(path, {ContainerKind::List}, paddings);
    }

    void add_alignment_paddings(const std::string& path)
    {
        file_.begin(path, {ContainerKind::List}, cuts_.groups.empty());
        for (std::size_t i = 0; i < cuts_.groups.size(); ++i) {
            std::vector<std::int64_t> paddings;
            std::ranges::transform(cuts_.groups[i].parameters, std::back_inserter(paddings), &NewParameter::padding);
            file_.add_integers(fmt::format("{}/{}", path, i), {ContainerKind::List}, paddings);
        }
    }

    /// The parameters that this rank holds some of.
    [[nodiscard]] std::vector<std::pair<const NewParameter*, Run>> held_of(const NewGroup& group) const
    {
        std::vector<std::pair<const NewParameter*, Run>> held;
        for (const NewParameter& parameter : group.parameters) {
            if (const Run own = cuts_.run_of(group, parameter, rank_); own.begin < own.end) {
                held.emplace_back(&parameter, own);
            }
        }
        return held;
    }

    void add_slices(const std::string& path)
    {
        const NodeInfo address{.container = ContainerKind::Object,
                               .class_name = "deepspeed.utils.tensor_fragment.fragment_address",
                               .hints = {{torch::hint::made_by, "new"}, {torch::hint::children, "attributes"}}};
        file_.begin(path, {ContainerKind::List}, cuts_.groups.empty());
        for (std::size_t i = 0; i < cuts_.groups.size(); ++i) {
            const std::string group = fmt::format("{}/{}", path, i);
            const auto held = held_of(cuts_.groups[i]);
            file_.begin(group, {ContainerKind::OrderedDict}, held.empty());
            for (const auto& [parameter, own] : held) {
                const std::string slice = child_path(&group, parameter->name);
                file_.begin(slice, address, false);
                file_.add_value(slice + "/numel", own.end - own.begin);
                file_.add_value(slice + "/start", own.at);
            }
        }
    }

    void add_weights(const std::string& path)
    {
        file_.begin(path, {ContainerKind::List}, cuts_.groups.empty());
        for (std::size_t i = 0; i < cuts_.groups.size(); ++i) {
            const NewGroup& group = cuts_.groups[i];
            file_.add_tensor(fmt::format("{}/{}", path, i),
                             {group.saved->weights->front().dtype, {group.length - stripped_padding(group)}});
            for (const auto& [parameter, own] : held_of(group)) {
                file_.feed(rewrite_.position_of(weight_path(parameter->name)), own);
            }
        }
    }

    void add_states(const std::string& path)
    {
        const std::size_t leaves_before = file_.tree.leaves.size();
        file_.begin(path, {is_elastic_ ? ContainerKind::List : ContainerKind::Dict}, false);
        for (std::int64_t i = 0; rewrite_.has_state() && i < std::ssize(cuts_.groups); ++i) {
            const NewGroup& group = cuts_.groups[i];
            const std::string own = fmt::format("{}/{}", path, i);
            file_.begin(own, {.key = is_elastic_ ? std::nullopt : std::optional<Value>(i)},
                        is_elastic_ && group.saved->states.empty());
            for (const State& state : group.saved->states) {
                add_state(child_path(&own, state.key), group, state);
            }
        }
        if (file_.tree.leaves.size() == leaves_before) {
            file_.add_value(path, EmptyContainer{ContainerKind::Dict});
        }
    }

    void add_state(const std::string& path, const NewGroup& group, const State& state)
    {
        if (!state.moment) {
            if (!group.parameters.empty()) {
                rewrite_.copy(file_, state_path(group.parameters.front().name, state.key), {.path = path});
            }
            return;
        }
        auto held = held_of(group);
        std::int64_t length = group.length - (is_elastic_ ? stripped_padding(group) : 0);
        if (group.saved->has_whole_momentum && state.key == momentum_key) {
            if (held.empty()) {
                return;
            }
            length = 0;
            for (auto& [parameter, own] : held) {
                own = {0, element_count(parameter->shape), length};
                length += own.end;
            }
        }
        file_.add_tensor(path, {state.moment->front().dtype, {length}});
        for (const auto& [parameter, own] : held) {
            file_.feed(rewrite_.position_of(state_path(parameter->name, state.key)), own);
        }
    }

    const Rewrite& rewrite_;
    const Stage& saved_;
    const Partitioning& cuts_;
    int rank_;
    FileDraft file_;
    /// Whether the wrapped optimizer's state is a list, with no padding and no param_groups.
    bool is_elastic_ = false;
    std::set<std::string> done_;
};

} // namespace

FileDraft draft_optimizer_file(const Rewrite& rewrite, int rank)
{
    return OptimizerDrafter(rewrite, rank).run();
}

} // namespace shardscope::deepspeed
