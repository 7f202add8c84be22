#include "core/plan/resolve/step_members.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/same_value.hpp"
#include "core/model/step_contents.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/megatron_step.hpp"
#include "core/plan/resolve/output_formats.hpp"

#include <algorithm>

namespace shardscope {
namespace {

using MemberDrafts = std::vector<Draft*>;

bool is_as_saved(const Draft* draft)
{
    return draft->verdict == Verdict::Load && draft->origin && draft->origin->source == 0 && !draft->derivation &&
           !draft->is_computed && draft->leaf.path == draft->saved->path && draft->leaf.type == draft->saved->type &&
           draft->leaf.rank == draft->saved->rank && same_value(draft->leaf.value, draft->saved->value);
}

bool is_loaded(const Draft* draft)
{
    return draft->verdict == Verdict::Load;
}

bool has_new_shape(const Draft* draft)
{
    return is_loaded(draft) && draft->saved != nullptr && draft->leaf.type && draft->saved->type &&
           draft->leaf.type->shape != draft->saved->type->shape;
}

class StepFitter {
public:
    StepFitter(Resolution& resolution, const Checkpoint& source, const Recipe& recipe)
        : resolution_(resolution), source_(source), recipe_(recipe), step_(*source.step),
          by_member_(step_.members.size()),
          changes_layouts_(recipe.mesh || recipe.cut || !recipe.shard_rules.empty() || !recipe.presets.empty() ||
                           !recipe.place_rules.empty() || !recipe.like.empty() || !recipe.merge.empty())
    {
    }

    void run()
    {
        for (const Message& fault : step_.faults) {
            resolution_.problems.push_back(problem_of(Problem::Kind::Damage, std::nullopt, fault));
        }
        sort_drafts();
        for (std::size_t i = 0; i < by_member_.size(); ++i) {
            fit_member(step_.members[i], by_member_[i]);
        }
        require_moments_to_follow();
        warn_of_moments_left_over();
        fit_to_megatron(resolution_, step_, source_, recipe_);
        resolution_.frame.step = std::make_shared<const StepContents>(std::move(step_));
    }

private:
    void sort_drafts()
    {
        for (Draft& draft : resolution_.drafts) {
            const auto saved_in =
                draft.origin && draft.origin->source == 0 ? step_.member_with(draft.saved->path) : std::nullopt;
            const auto member = draft.verdict == Verdict::Unused ? saved_in : step_.member_with(draft.leaf.path);
            if (member) {
                by_member_[*member].push_back(&draft);
            } else {
                draft.conflict(say("{} is in no member of the step, so {} has no file for it; keep its top key, or "
                                   "leave it out with {}",
                                   named(draft.leaf), option_name("to", "same"), skip_remedy(draft.leaf.path)));
            }
            if (saved_in && saved_in != member) {
                by_member_[*saved_in].push_back(&moved_away_);
            }
        }
    }

    void fit_member(StepMember& member, const MemberDrafts& drafts)
    {
        const bool is_all_per_rank =
            std::ranges::all_of(drafts, [](const Draft* draft) { return draft->leaf.rank.has_value(); });
        const bool keeps_ranks = member.is_whole || !changes_layouts_ ||
                                 (is_all_per_rank && resolution_.frame.mesh.ranks() == source_.mesh.ranks());
        member.is_copied = keeps_ranks && std::ranges::all_of(drafts, is_as_saved);
        for (Draft* draft : drafts) {
            settle_layout(member, *draft);
        }
        if (member.is_copied) {
            return;
        }
        guard_flat_pieces(member, drafts);
        if (std::ranges::none_of(drafts, is_loaded)) {
            if (std::ranges::count(drafts, Verdict::Conflict, &Draft::verdict) == 0) {
                resolution_.notices.push_back(
                    {Notice::Level::Note, say("the step is written without {}, so {} will start that afresh, with what "
                                              "depends on it, or must be "
                                              "told to do without it",
                                              member.label(), step_.trainer)});
            }
        } else if (member.can_be_written) {
            fit_member_to_format(resolution_, member, drafts);
            if (std::ranges::any_of(drafts, [](const Draft* draft) { return draft->leaf.rank && !draft->origin; })) {
                resolution_.notices.push_back(
                    {Notice::Level::Warning,
                     say("the new ranks get nothing of {}, so {} will start them afresh or refuse the step; give them "
                         "a copy with {}",
                         member.label(), step_.trainer,
                         remedy("per-rank", (member.key.empty() ? "*" : Pattern::literal(member.key)) + "=keep:0"))});
            }
        } else {
            (*std::ranges::find_if(drafts, is_loaded))
                ->conflict(
                    say("{} can be copied as it is, but not written with changes or on another mesh; leave it so, "
                        "or choose another format with {}",
                        member.label(), option_name("to")));
        }
    }

    /// A file that every rank loads stays whole, and so does a tensor of which every rank's file has a copy.
    void settle_layout(const StepMember& member, Draft& draft) const
    {
        const bool is_copy =
            member.has_rank_files() && !draft.leaf.hints.contains(sharded_class_hint) && *draft.leaf.layout == Layout{};
        if ((member.is_whole || is_copy) && !draft.leaf.rank) {
            draft.leaf.layout = replicated_layout();
            draft.has_fixed_layout = true;
            draft.reason = draft.reason.empty() && resolution_.frame.mesh.ranks() > 1 ? "whole, as its trainer saves it"
                                                                                      : draft.reason;
        }
    }

    /// FSDP1's optimizer saves each rank's run of a flat parameter, with nothing that says where it belongs.
    void guard_flat_pieces(const StepMember& member, const MemberDrafts& drafts) const
    {
        const auto is_sharded = [](const Leaf& leaf) { return leaf.hints.contains(sharded_class_hint); };
        if (member.role != StepMember::Role::Optimizer || resolution_.frame.mesh.ranks() == source_.mesh.ranks() ||
            std::ranges::none_of(source_.leaves, is_sharded)) {
            return;
        }
        const auto piece = std::ranges::find_if(drafts, [](const Draft* draft) {
            const bool is_taken = is_loaded(draft) || draft->problem;
            return is_taken && draft->saved != nullptr && draft->saved->rank && draft->leaf.type &&
                   !draft->leaf.type->shape.empty() && draft->equal_copies.empty();
        });
        if (piece != drafts.end()) {
            (*piece)->verdict = Verdict::Load;
            (*piece)->conflict(
                say("{} holds each rank's own pieces of the moments, which do not say where they belong, so "
                    "they cannot be cut for other ranks; keep only the weights with {}",
                    member.label(), skip_remedy(member.key)));
        }
    }

    /// An optimizer that numbers its parameters is not reached by the rules that name them.
    void require_moments_to_follow() const
    {
        Draft* reshaped = nullptr;
        for (std::size_t i = 0; i < by_member_.size(); ++i) {
            const StepMember& member = step_.members[i];
            const auto changed = std::ranges::find_if(by_member_[i], has_new_shape);
            if (member.role == StepMember::Role::Model && changed != by_member_[i].end()) {
                reshaped = *changed;
            } else if (member.role == StepMember::Role::Optimizer && reshaped != nullptr &&
                       changed == by_member_[i].end() && std::ranges::any_of(by_member_[i], is_loaded)) {
                reshaped->conflict(
                    say("{} gets a new shape, but no moment in {} does, so training could not resume; give "
                        "its moments a rule too, or start the optimizer afresh with {}",
                        named(reshaped->leaf), member.label(), skip_remedy(member.key)));
            }
        }
    }

    void warn_of_moments_left_over() const
    {
        const auto is_lost = [](const Draft* draft) {
            return draft->saved != nullptr && draft->saved->has_data() && !draft->saved->tied_to &&
                   (draft->verdict == Verdict::Placeholder || draft->verdict == Verdict::Unused);
        };
        const Draft* lost = nullptr;
        for (std::size_t i = 0; i < by_member_.size(); ++i) {
            const StepMember& member = step_.members[i];
            const auto first = std::ranges::find_if(by_member_[i], is_lost);
            if (member.role == StepMember::Role::Model && first != by_member_[i].end()) {
                lost = std::ranges::any_of(by_member_[i], is_loaded) ? *first : lost;
            } else if (member.role == StepMember::Role::Optimizer && lost != nullptr && first == by_member_[i].end()) {
                resolution_.notices.push_back(
                    {Notice::Level::Warning, say("{} is left out, but {} keeps the state of every parameter, so only "
                                                 "the whole model can resume "
                                                 "from it; for a smaller one, add {}",
                                                 named(*lost->saved), member.label(), skip_remedy(member.key))});
            }
        }
    }

    Resolution& resolution_;
    const Checkpoint& source_;
    const Recipe& recipe_;
    StepContents step_;
    std::vector<MemberDrafts> by_member_;
    bool changes_layouts_;
    /// Stands in a member for a leaf that has been renamed into another.
    Draft moved_away_{.verdict = Verdict::Unused};
};

} // namespace

void fit_to_step(Resolution& resolution, const Checkpoint& source, const Recipe& recipe)
{
    if (recipe.root) {
        fail(ErrorKind::Usage, "{} writes a whole step, so it takes no {}", option_name("to", "same"),
             option_name("root"));
    }
    StepFitter(resolution, source, recipe).run();
}

} // namespace shardscope
