#include "core/formats/joining/join.hpp"

#include "core/formats/chunks/noted_source.hpp"
#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/joining/along.hpp"
#include "core/formats/joining/copies.hpp"
#include "core/formats/joining/llama.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/pattern.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"

#include <algorithm>
#include <unordered_map>

namespace shardscope::ranks {
namespace {

class Joiner {
public:
    Joiner(const SourcePtr& source, std::span<const MergeRule> rules, std::span<const FusedRule> fused)
        : source_(source), fused_(fused), apart_(source->checkpoint()), paths_(pieces_by_path(apart_)),
          builder_(apart_.format, apart_.location)
    {
        if (paths_.empty()) {
            fail(ErrorKind::Usage, "{} has no per-rank files or state to join; leave out {}",
                 file_name(apart_.location), option_name("merge"));
        }
        joinings_ = joinings_of(apart_, paths_, rules);
        if (std::ranges::any_of(rules, &MergeRule::is_llama_preset)) {
            preset_fused_ = llama_rules(apart_, paths_).fused;
        }
        for (std::size_t i = 0; i < paths_.size(); ++i) {
            position_of_.emplace(apart_.leaves[paths_[i].front()].path, i);
        }
        describe_whole(rules);
    }

    SourcePtr build() &&
    {
        for (std::size_t i = 0; i < apart_.leaves.size(); ++i) {
            const Leaf& leaf = apart_.leaves[i];
            if (joining_of(leaf.path).kind == Joining::Kind::PerRank) {
                builder_.add(keeping_true_tie(leaf), [source = source_, i] { return source->stored(i); });
            } else if (const Pieces& pieces = paths_[position_of_.at(leaf.path)]; pieces.front() == i) {
                add_joined(pieces, joining_of(leaf.path));
            }
        }
        return with_checks_of(std::move(builder_).build(), {source_});
    }

private:
    void describe_whole(std::span<const MergeRule> rules)
    {
        Checkpoint& whole = builder_.checkpoint();
        whole = apart_;
        whole.leaves.clear();
        Fingerprint fingerprint;
        fingerprint.add(apart_.fingerprint);
        for (const MergeRule& rule : rules) {
            fingerprint.add(text_of(rule));
        }
        for (const FusedRule& rule : fused_) {
            fingerprint.add(fmt::format("{} {} {}", rule.pattern, rule.dimension, describe(rule.parts)));
        }
        whole.fingerprint = fingerprint.text();
        std::vector<Notice> notices = notices_of(whole);
        std::erase_if(notices, is_advice_on_joining);
        set_notices(whole, std::move(notices));
        if (const auto left = std::ranges::count(joinings_, Joining{}); left > 0) {
            add_notice(whole, advice_on_joining(left));
        }
    }

    [[nodiscard]] Joining joining_of(std::string_view path) const
    {
        const auto found = position_of_.find(path);
        return found == position_of_.end() ? Joining{} : joinings_[found->second];
    }

    [[nodiscard]] Shape fused_parts_of(std::string_view path, std::size_t dimension) const
    {
        Shape parts;
        for (const std::span<const FusedRule> rules : {std::span<const FusedRule>(preset_fused_), fused_}) {
            for (const FusedRule& rule : rules) {
                parts = rule.dimension == dimension && Pattern(rule.pattern).matches(path) ? rule.parts : parts;
            }
        }
        return parts;
    }

    /// Tied pieces that are joined in different ways make different tensors.
    [[nodiscard]] Leaf keeping_true_tie(Leaf leaf) const
    {
        if (leaf.tied_to && joining_of(*leaf.tied_to) != joining_of(leaf.path)) {
            leaf.tied_to.reset();
        }
        return leaf;
    }

    void add_joined(const Pieces& pieces, const Joining& joining)
    {
        Leaf leaf = keeping_true_tie(apart_.leaves[pieces.front()]);
        leaf.rank.reset();
        leaf.layout = replicated_layout();
        const bool along = joining.kind == Joining::Kind::Along;
        leaf.type =
            with_context(fmt::format("{}: cannot merge '{}' {}", apart_.location, leaf.path,
                                     along ? fmt::format("on dimension {}", joining.dimension) : "as replicated"),
                         [&] { return joined_type(apart_, pieces, joining); });
        for (const std::size_t i : pieces) {
            mark_damaged(leaf, damage_of(apart_.leaves[i]));
            leaf.tied_to = apart_.leaves[i].tied_to == leaf.tied_to ? leaf.tied_to : std::nullopt;
        }
        SourceBuilder::Locate locate;
        if (leaf.type && along) {
            leaf.layout =
                layouts_.intern(with_context(fmt::format("{}: cannot merge '{}'", apart_.location, leaf.path), [&] {
                    return layout_along(apart_, pieces, joining.dimension,
                                        fused_parts_of(leaf.path, joining.dimension));
                }));
            locate = [source = source_, pieces, layout = leaf.layout, axis = joining.dimension] {
                return stored_along(*source, pieces, *layout, axis);
            };
        } else if (leaf.type) {
            locate = [source = source_, pieces, shape = leaf.type->shape] {
                const auto is_sequential = [&](std::size_t i) { return source->stored(i).sequential; };
                return single_chunk(shape, {compared_copies(source, pieces)},
                                    std::ranges::any_of(pieces, is_sequential));
            };
        }
        builder_.add(std::move(leaf), std::move(locate));
    }

    SourcePtr source_;
    std::span<const FusedRule> fused_;
    std::vector<FusedRule> preset_fused_;
    const Checkpoint& apart_;
    std::vector<Pieces> paths_;
    std::vector<Joining> joinings_;
    std::unordered_map<std::string_view, std::size_t> position_of_;
    LayoutPool layouts_;
    SourceBuilder builder_;
};

} // namespace

SourcePtr join(const SourcePtr& source, std::span<const MergeRule> rules, std::span<const FusedRule> fused)
{
    const std::vector<Leaf>& leaves = source->checkpoint().leaves;
    if (std::ranges::none_of(leaves, [](const Leaf& leaf) { return leaf.hints.contains(sharded_class_hint); })) {
        return Joiner(source, rules, fused).build();
    }
    // Where the files say how a tensor is cut, that holds, and a rule for it has nothing left to do.
    std::vector<MergeRule> needed;
    std::ranges::copy_if(rules, std::back_inserter(needed), [&](const MergeRule& rule) {
        const Pattern pattern(rule.pattern);
        const auto names = [&](bool is_per_rank) {
            return std::ranges::any_of(leaves, [&](const Leaf& leaf) {
                return leaf.rank.has_value() == is_per_rank && pattern.matches(leaf.path);
            });
        };
        return names(true) || !names(false);
    });
    return needed.empty() ? source : Joiner(source, needed, fused).build();
}

bool is_advice_on_joining(const Notice& notice)
{
    return std::ranges::count(notice.message.remedies(), "merge", &Remedy::option) > 0;
}

Message advice_on_joining(std::size_t paths)
{
    return say("The files do not say how to join {}, so each rank's piece is listed on its own; join them with {}, {} "
               "or {}",
               count_of(paths, "leaf", "leaves"), option_name("merge", "PATTERN=DIM"),
               option_name("merge", "PATTERN=replicated"), remedy("merge", "llama"));
}

} // namespace shardscope::ranks
