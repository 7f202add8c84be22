#include "core/run/compute/averaging.hpp"

#include "core/model/damage.hpp"
#include "core/model/dotted_path.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/cast.hpp"
#include "core/model/same_value.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/draft.hpp"
#include "core/run/compute/dequantising.hpp"
#include "core/run/compute/earlier_steps.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

namespace shardscope::compute {
namespace {

std::vector<double> weights_for(const Computing& computing, std::size_t count)
{
    if (!computing.weights.empty()) {
        return computing.weights;
    }
    std::vector<double> weights(count, 1 / static_cast<double>(count));
    for (std::size_t i = 0; computing.ema && i < count; ++i) {
        weights[i] = (i == 0 ? 1 : 1 - *computing.ema) * std::pow(*computing.ema, static_cast<double>(count - 1 - i));
    }
    return weights;
}

/// Rules that join ranks are for whichever checkpoints they fit.
SourcePtr open_averaged(const std::string& location, const OpenOptions& options)
{
    return with_context(option_name("average"), [&] {
        try {
            return open_checkpoint(location, options);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::Usage || options.merge.empty()) {
                throw;
            }
            return open_checkpoint(location, {.step = options.step});
        }
    });
}

/// torch's optimizers count their steps in a float.
bool is_step_count(const Leaf& leaf)
{
    return leaf.type && element_count(leaf.type->shape) == 1 && ('.' + dotted_path(leaf.path)).ends_with(".step");
}

bool can_average(const Leaf& leaf)
{
    return !is_step_count(leaf) && leaf.kind == LeafKind::Tensor && leaf.type &&
           class_of(leaf.type->dtype) == DTypeClass::Float && can_cast(DType::Float32, leaf.type->dtype);
}

void refuse_quantised(Tree& tree)
{
    for (const auto& [position, scheme] : quantised_weights(tree)) {
        if (Slot& slot = tree.slots[position]; slot.result.conflict.empty()) {
            slot.result.conflict =
                say("{} of {} is quantised ({}), so its codes cannot be averaged; add {}", named(slot.leaf),
                    file_name(tree.frame.location), scheme, remedy("dequantize", "bfloat16"));
        }
    }
}

class Averager {
public:
    /// `own` is the position of `tree` among all that are averaged.
    Averager(Table& table, Tree& tree, std::vector<double> weights, std::size_t own)
        : table_(table), tree_(tree), weights_(std::move(weights)), own_(own), terms_(tree.slots.size())
    {
        for (std::size_t i = 0; i < tree.slots.size(); ++i) {
            const Leaf& leaf = tree.slots[i].leaf;
            by_path_.emplace(Named(leaf.path, leaf.rank), i);
            by_dotted_path_.emplace(Named(dotted_path(leaf.path), leaf.rank), i);
        }
    }

    /// Takes the terms of the next of the other checkpoints.
    void add(const Tree& other)
    {
        std::vector<bool> is_paired(terms_.size());
        const Message name = file_name(other.frame.location);
        // Some formats store only one of a set of tied tensors, which then stands for all.
        std::map<Named, const Slot*> theirs_for_ties;
        std::set<Named> their_paired_ties;
        std::vector<const Slot*> unpaired;
        for (const Slot& theirs : other.slots) {
            const auto position = position_of(theirs.leaf);
            if (position && !is_paired[*position]) {
                is_paired[*position] = true;
                pair(*position, theirs, name);
                theirs_for_ties.emplace(tie_of(tree_.slots[*position].leaf), &theirs);
                their_paired_ties.insert(tie_of(theirs.leaf));
            } else if (theirs.leaf.has_data()) {
                unpaired.push_back(&theirs);
            }
        }
        for (const Slot* theirs : unpaired) {
            if (!their_paired_ties.contains(tie_of(theirs->leaf))) {
                add_stranger(*theirs, name);
            }
        }
        const Slot missing{.leaf = {.kind = LeafKind::Placeholder}};
        for (std::size_t i = 0; i < terms_.size(); ++i) {
            if (!is_paired[i]) {
                const auto tied = theirs_for_ties.find(tie_of(tree_.slots[i].leaf));
                pair(i, tied != theirs_for_ties.end() ? *tied->second : missing, name);
            }
        }
    }

    void finish()
    {
        const std::string change = fmt::format("averaged over {}", weights_.size());
        std::map<std::vector<LeafRef>, LeafRef> made; // Tensors that are tied in all checkpoints stay so.
        for (std::size_t i = 0; i < terms_.size(); ++i) {
            Slot& slot = tree_.slots[i];
            std::vector<LeafRef>& terms = terms_[i];
            if (!slot.is_usable() || terms.size() + 1 != weights_.size()) {
                continue;
            }
            const bool is_sum = can_average(slot.leaf);
            terms.insert(terms.begin() + static_cast<std::ptrdiff_t>(is_sum ? own_ : 0), slot.data.value());
            std::ranges::transform(terms, terms.begin(), [&](LeafRef term) { return table_.first_of_tied(term); });
            const auto [known, is_new] = made.try_emplace(terms);
            if (is_new) {
                known->second = table_.add({is_sum ? Operation::Sum : Operation::First, slot.leaf.type.value(), terms,
                                            is_sum ? weights_ : std::vector<double>()});
            }
            slot.data = known->second;
            if (is_sum) {
                table_.give(slot, known->second, change);
            }
        }
    }

private:
    using Named = std::pair<std::string, std::optional<int>>;

    /// The same for all of a set of tied tensors.
    static Named tie_of(const Leaf& leaf) { return {leaf.tied_to.value_or(leaf.path), leaf.rank}; }

    [[nodiscard]] std::optional<std::size_t> position_of(const Leaf& leaf) const
    {
        if (const auto found = by_path_.find({leaf.path, leaf.rank}); found != by_path_.end()) {
            return found->second;
        }
        const auto found = by_dotted_path_.find({dotted_path(leaf.path), leaf.rank});
        return found != by_dotted_path_.end() ? std::optional(found->second) : std::nullopt;
    }

    void pair(std::size_t position, const Slot& theirs, const Message& their_name)
    {
        Slot& ours = tree_.slots[position];
        const Leaf& leaf = ours.leaf;
        if (leaf.kind == LeafKind::Value) {
            ours.result.differs |= theirs.leaf.kind != LeafKind::Value || !same_value(leaf.value, theirs.leaf.value);
        } else if (!ours.is_usable()) {
            return;
        } else if (!theirs.leaf.damage.empty()) {
            mark_damaged(ours.leaf, damage_of(theirs.leaf));
        } else if (!theirs.result.conflict.empty()) {
            ours.result.conflict = theirs.result.conflict;
        } else if (theirs.leaf.has_data() &&
                   (can_average(leaf)
                        ? can_average(theirs.leaf) && leaf.type.value().shape == theirs.leaf.type.value().shape
                        : leaf.type == theirs.leaf.type)) {
            terms_[position].push_back(theirs.data.value());
        } else if (leaf.kind == LeafKind::Opaque && theirs.leaf.kind == LeafKind::Opaque) {
            ours.result.differs = true;
        } else {
            ours.result.conflict = say("{} is {} in {}, but {} in {}, so they cannot be averaged; leave it out with {}",
                                       named(leaf), content_of(leaf), file_name(tree_.frame.location),
                                       theirs.leaf.kind == LeafKind::Placeholder ? "missing" : content_of(theirs.leaf),
                                       their_name, skip_remedy(leaf.path));
        }
    }

    void add_stranger(Slot stranger, const Message& their_name)
    {
        if (!strangers_.emplace(stranger.leaf.path).second ||
            by_path_.contains({stranger.leaf.path, stranger.leaf.rank})) {
            return;
        }
        const Message conflict =
            say("{} is in {} but not in {}, so they cannot be averaged; leave it out with {}", named(stranger.leaf),
                their_name, file_name(tree_.frame.location), skip_remedy(stranger.leaf.path));
        stranger.leaf.layout = replicated_layout();
        stranger.leaf.rank.reset();
        stranger.leaf.tied_to.reset();
        stranger.result = {.conflict = conflict, .is_stranger = true};
        tree_.slots.push_back(std::move(stranger));
    }

    Table& table_;
    Tree& tree_;
    std::vector<double> weights_;
    std::size_t own_;
    /// For each of the tree's own slots, the tensors of the other checkpoints so far.
    std::vector<std::vector<LeafRef>> terms_;
    std::map<Named, std::size_t> by_path_;
    std::map<Named, std::size_t> by_dotted_path_;
    std::set<std::string> strangers_;
};

} // namespace

void require_sound_average(const Computing& computing)
{
    const std::size_t count = computing.last_steps ? *computing.last_steps : 1 + computing.averaged.size();
    if (computing.last_steps && !computing.averaged.empty()) {
        fail(ErrorKind::Usage, "choose one of {} and {}", option_name("last"), option_name("average"));
    }
    if (computing.ema && !computing.weights.empty()) {
        fail(ErrorKind::Usage, "choose one of {} and {}", option_name("ema"), option_name("weights"));
    }
    if (count < 2 && (computing.ema || !computing.weights.empty() || computing.last_steps)) {
        fail(ErrorKind::Usage, "{} needs checkpoints to average; give them with {} or {}",
             option_name(computing.ema ? "ema" : "weights"), remedy("average"), remedy("last"));
    }
    if (!computing.weights.empty() && computing.weights.size() != count) {
        fail(ErrorKind::Usage, "{} has {}, but {} are averaged, the source among them; give one for each",
             option_name("weights"), count_of(computing.weights.size(), "number"), count_of(count, "checkpoint"));
    }
}

void average(Table& table, Tree& tree, const Computing& computing, const OpenOptions& options)
{
    std::vector<SourcePtr> others;
    if (computing.last_steps) {
        others = open_earlier_steps(tree.frame, *computing.last_steps - 1, options, table.record.notices);
    }
    for (const std::string& location : computing.averaged) {
        others.push_back(open_averaged(location, options));
    }
    if (others.empty()) {
        return;
    }
    refuse_quantised(tree);
    const std::size_t own = computing.last_steps ? others.size() : 0;
    const std::vector<double> weights = weights_for(computing, others.size() + 1);
    Averager averager(table, tree, weights, own);
    std::vector<Message> terms;
    for (const SourcePtr& source : others) {
        Tree other = table.add_input(source);
        if (computing.dequantize) {
            const std::size_t spent = table.record.spent.size();
            dequantise(table, other, *computing.dequantize, computing.saved_block);
            table.record.spent.resize(spent); // The plan lists the source's leaves, which stand for those of all.
        }
        refuse_quantised(other);
        table.pass_on_notices(other.frame);
        terms.push_back(file_name(other.frame.location));
        averager.add(other);
    }
    averager.finish();
    terms.insert(terms.begin() + static_cast<std::ptrdiff_t>(own), file_name(tree.frame.location));
    for (std::size_t i = 0; i < terms.size(); ++i) {
        terms[i] = say("{:.6g} × {}", weights[i], terms[i]);
    }
    table.notify(say("averaging {}", listed(terms, 0, " + ")));
}

} // namespace shardscope::compute
