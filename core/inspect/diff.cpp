#include "core/inspect/diff.hpp"

#include "core/inspect/alignment.hpp"
#include "core/inspect/difference_source.hpp"
#include "core/inspect/difference_squares.hpp"
#include "core/inspect/statistics.hpp"
#include "core/inspect/unexamined.hpp"
#include "core/model/damage.hpp"
#include "core/model/format_traits.hpp"
#include "core/model/pattern.hpp"
#include "core/model/same_value.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/prepared_plan.hpp"
#include "core/run/write/read_back.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <memory>
#include <mutex>
#include <tuple>

namespace shardscope {
namespace {

Change compare_values(const Value& a, const Value& b, bool structure_only)
{
    const auto* strings = std::get_if<StringArray>(&a);
    if (strings != nullptr && a.index() == b.index() && strings->shape != std::get<StringArray>(b).shape) {
        return Change::Reshaped;
    }
    if (type_name(a) != type_name(b)) {
        return Change::Retyped;
    }
    return structure_only || a == b || same_value(a, b) ? Change::Same : Change::Changed;
}

bool are_close(const Value& a, const Value& b, Tolerance tolerance)
{
    const auto* x = std::get_if<double>(&a);
    const auto* y = std::get_if<double>(&b);
    return x != nullptr && y != nullptr &&
           compare_elements({DType::Float64, std::as_bytes(std::span(x, 1))},
                            {DType::Float64, std::as_bytes(std::span(y, 1))}, 0, tolerance)
                   .differing == 0;
}

/// Whether the leaf may be how its format stores a value of another kind.
bool stands_for_value(const Checkpoint& checkpoint, const Leaf& leaf)
{
    if (leaf.kind == LeafKind::Value) {
        return std::holds_alternative<EmptyContainer>(leaf.value) &&
               traits_of(checkpoint.format).blurs_empty_containers;
    }
    return leaf.kind == LeafKind::Tensor && leaf.type && leaf.type->shape.empty() &&
           traits_of(checkpoint.format).stores_numbers_as_tensors;
}

/// Of the slabs of one tensor that differ. Equal slabs are only compared, which is much faster.
struct MeasuredSlabs {
    DifferenceSquares squares;
    std::int64_t elements = 0;
};

/// Leaves out the digits that depend on the order in which threads add.
double to_ten_digits(long double number)
{
    auto rounded = static_cast<double>(number);
    const std::string digits = fmt::format("{:.10g}", rounded);
    std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), rounded);
    return rounded;
}

/// A tensor of B that differs in only some of its slabs is read again, for its norm.
void set_relative_norms(std::map<LeafDiff*, MeasuredSlabs>& measured, const Source& b, const WorkOptions& work)
{
    std::vector<LeafDiff*> partial;
    std::vector<std::size_t> leaves;
    for (const auto& [row, slabs] : measured) {
        if (row->damage.empty() && slabs.elements < element_count(b.checkpoint().leaves[*row->b].type->shape)) {
            partial.push_back(row);
            leaves.push_back(*row->b);
        }
    }
    if (!leaves.empty()) {
        const std::vector<LeafStatistics> results = gather_statistics(b, leaves, false, work);
        for (std::size_t i = 0; i < results.size(); ++i) {
            const long double norm = results[i].whole.norm();
            measured[partial[i]].squares.size = norm * norm;
            partial[i]->damage = results[i].damage;
        }
    }
    for (const auto& [row, slabs] : measured) {
        if (!row->damage.empty()) {
            continue;
        }
        row->norms = LeafDiff::Norms{static_cast<double>(std::sqrt(slabs.squares.gap)),
                                     static_cast<double>(std::sqrt(slabs.squares.size))};
        if (row->errors->absolute) {
            row->relative_norm = to_ten_digits(std::sqrt(slabs.squares.gap / slabs.squares.size));
        }
    }
}

} // namespace

std::string_view name_of(Change change)
{
    constexpr std::array names{"same", "added", "removed", "retyped", "reshaped", "changed", "unreadable"};
    return names[static_cast<std::size_t>(change)];
}

Diff::Diff(SourcePtr a, SourcePtr b, const DiffOptions& options, const WorkOptions& work)
    : sources_{std::move(a)}, structure_only_(options.structure_only), notices_(options.notices)
{
    if (options.recipe) {
        const PreparedPlan prepared = prepare_plan(sources_.front(), *options.recipe);
        prepared.require_sound();
        sources_ = prepared.sources();
        plan_ = prepared.plan();
        entries_.resize(plan_->target.leaves.size());
        for (std::size_t i = 0; i < plan_->entries.size(); ++i) {
            if (const auto target = plan_->entries[i].target) {
                entries_[*target] = i;
            }
        }
    }
    sources_.push_back(std::move(b));
    for (const auto& [in_a, in_b] : align_leaves(this->a(), this->b(), options.patterns)) {
        LeafDiff& row = leaves_.emplace_back(LeafDiff{.a = in_a, .b = in_b});
        try {
            classify(row);
        } catch (const Error& error) {
            row.change = Change::Unreadable;
            row.damage = damage_from(error).text();
        }
        if (row.change == Change::Changed &&
            are_close(leaf_of(row).value, this->b().leaves[*row.b].value, options.tolerance)) {
            row.change = Change::Same;
        }
    }
    if (!structure_only_) {
        compare_data(options, work);
    }
    note_unexamined(options);
}

void Diff::note_unexamined(const DiffOptions& options)
{
    const bool asks_for_whole = !plan_ && !structure_only_ && options.patterns.empty();
    PatternList wanted(options.patterns);
    for (const auto& [side, source, compared] :
         {std::tuple("A", sources_.front(), &a()), std::tuple("B", sources_.back(), &b())}) {
        for (const auto& [level, message] : notices_of(source->checkpoint())) {
            if (level == Notice::Level::Warning ||
                std::ranges::count(message.remedies(), "step", &Remedy::option) > 0) {
                notices_.push_back(
                    {level, say("In {}: {}{}", side, message, message.text().ends_with('.') ? "" : ".")});
                is_conclusive_ = is_conclusive_ && !(asks_for_whole && message.facts().cause == Cause::Unsupported);
            }
        }
        std::vector<std::size_t> absent;
        for (std::size_t i = 0; i < compared->leaves.size(); ++i) {
            if (const Leaf& leaf = compared->leaves[i];
                leaf.kind == LeafKind::Placeholder && (options.patterns.empty() || wanted.last_match(leaf.path))) {
                absent.push_back(i);
            }
        }
        if (!absent.empty()) {
            notices_.push_back(
                {Notice::Level::Note,
                 say("Not compared: {} in {}.", leaves_of_kind(*compared, absent, LeafKind::Placeholder), side)});
            is_conclusive_ = is_conclusive_ && !leaves_.empty();
        }
    }
    std::vector<std::size_t> read;
    for (const LeafDiff& row : leaves_) {
        if (row.errors) {
            read.push_back(*row.a);
        }
    }
    if (const Message opaque = leaves_of_kind(a(), read, LeafKind::Opaque); !opaque.empty()) {
        notices_.push_back({Notice::Level::Note, say("Compared only as bytes: {}.", opaque)});
    }
}

void Diff::classify(LeafDiff& row) const
{
    if (!row.a || !row.b) {
        row.change = row.a ? Change::Removed : Change::Added;
        return;
    }
    const Leaf& ours = a().leaves[*row.a];
    const Leaf& theirs = b().leaves[*row.b];
    for (const Leaf* leaf : {&ours, &theirs}) {
        if (!leaf->damage.empty() && (!structure_only_ || !leaf->type)) {
            require_undamaged(damage_of(*leaf));
        }
    }
    const auto as_value = [&](const Source& source, std::size_t leaf, const Value& value) {
        return structure_only_ || holds_value(source, leaf, value) ? Change::Same : Change::Changed;
    };
    if (ours.kind == LeafKind::Value && stands_for_value(b(), theirs)) {
        row.change = as_value(*sources_.back(), *row.b, ours.value);
    } else if (theirs.kind == LeafKind::Value && !plan_ && stands_for_value(a(), ours)) {
        row.change = as_value(*sources_.front(), *row.a, theirs.value);
    } else if (ours.kind == LeafKind::Value && theirs.kind == LeafKind::Value) {
        row.change = compare_values(ours.value, theirs.value, structure_only_);
    } else if (ours.kind == theirs.kind &&
               (ours.type->shape != theirs.type->shape || ours.opaque_shape != theirs.opaque_shape)) {
        row.change = Change::Reshaped;
    } else if (ours.kind != theirs.kind || ours.type != theirs.type || ours.opaque_type != theirs.opaque_type) {
        row.change = Change::Retyped;
    }
}

bool Diff::pairs_data(const LeafDiff& row) const
{
    if (!row.a || !row.b || row.change == Change::Unreadable) {
        return false;
    }
    const Leaf& ours = a().leaves[*row.a];
    const Leaf& theirs = b().leaves[*row.b];
    return ours.has_data() && ours.kind == theirs.kind && ours.type->shape == theirs.type->shape;
}

std::vector<Piece> Diff::pieces_of(std::size_t leaf_of_a) const
{
    return plan_ ? plan_->entries[entries_[leaf_of_a]].pieces : whole_leaf(a(), {0, leaf_of_a}).pieces;
}

void Diff::compare_data(const DiffOptions& options, const WorkOptions& work)
{
    std::uint64_t total_bytes = 0;
    for (LeafDiff& row : leaves_) {
        if (pairs_data(row)) {
            row.errors.emplace();
            total_bytes += leaf_of(row).size_bytes();
        }
    }
    const std::vector<const Source*> sources = pointers_to(sources_);
    Workers workers(work);
    workers.begin(Phase::Verifying, total_bytes);
    std::mutex mutex;
    std::map<LeafDiff*, MeasuredSlabs> measured;
    auto next = leaves_.begin();
    walk_leaves(workers, sources, [&]() -> std::optional<LeafWalk> {
        next = std::find_if(next, leaves_.end(), [](const LeafDiff& row) { return row.errors.has_value(); });
        if (next == leaves_.end()) {
            return std::nullopt;
        }
        LeafDiff& row = *next++;
        LeafWalk walk{*leaf_of(row).type, pieces_of(*row.a)};
        walk.beside = LeafRef{sources.size() - 1, *row.b};
        walk.compare = [&, ours = walk.type.dtype, theirs = b().leaves[*row.b].type->dtype,
                        whole = Box::whole(walk.type.shape)](const Box& slab, std::span<const std::byte> our_bytes,
                                                             std::span<const std::byte> their_bytes) {
            const ElementErrors errors = compare_elements({ours, our_bytes}, {theirs, their_bytes},
                                                          whole.position_of(slab.offset), options.tolerance);
            const bool is_measured = (errors.absolute || options.all_norms) && leaf_of(row).kind == LeafKind::Tensor;
            const DifferenceSquares squares =
                is_measured ? sum_squares({ours, our_bytes}, {theirs, their_bytes}) : DifferenceSquares();
            const std::scoped_lock lock(mutex);
            row.errors->merge(errors);
            if (is_measured) {
                MeasuredSlabs& slabs = measured[&row];
                slabs.squares.merge(squares);
                slabs.elements += slab.element_count();
            }
        };
        walk.on_damage = [&row](const Error& error) { row.damage = error.what(); };
        return walk;
    });
    set_relative_norms(measured, *sources_.back(), work);
    for (LeafDiff& row : leaves_) {
        if (!row.damage.empty()) {
            row.change = Change::Unreadable;
            row.errors.reset();
        } else if (row.change == Change::Same && row.errors && row.errors->differing > 0) {
            row.change = Change::Changed;
        }
    }
}

std::size_t Diff::count(Change change) const
{
    return std::ranges::count(leaves_, change, &LeafDiff::change);
}

SourcePtr Diff::difference(const LeafDiff& row) const
{
    return pairs_data(row) && leaf_of(row).kind == LeafKind::Tensor
               ? difference_source(sources_, *leaf_of(row).type, pieces_of(*row.a), {sources_.size() - 1, *row.b})
               : nullptr;
}

} // namespace shardscope
