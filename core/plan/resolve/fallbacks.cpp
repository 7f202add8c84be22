#include "core/plan/resolve/fallbacks.hpp"

#include "core/model/format_traits.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/casts.hpp"
#include "core/plan/resolve/float4.hpp"
#include "core/plan/resolve/shape_edits.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

namespace shardscope {
namespace {

/// Positions of the drafts that are in use: several for per-rank state, or for names in conflict.
std::unordered_map<std::string, std::vector<std::size_t>> by_path(const std::vector<Draft>& drafts)
{
    std::unordered_map<std::string, std::vector<std::size_t>> positions;
    for (std::size_t i = 0; i < drafts.size(); ++i) {
        if (drafts[i].verdict != Verdict::Unused) {
            positions[drafts[i].leaf.path].push_back(i);
        }
    }
    return positions;
}

void fit_shape(Draft& draft, const Leaf& wanted)
{
    const Shape shape = draft.leaf.type->shape;
    const Shape& wanted_shape = wanted.type->shape;
    if (shape != wanted_shape && draft.may_resize && shape.size() == wanted_shape.size()) {
        resize(draft, wanted_shape);
    } else if (shape != wanted_shape) {
        const std::string pattern = Pattern::literal(wanted.path);
        Message mend = remedy("resize", pattern + "=like");
        if (shape.size() == 2 && shape == Shape(wanted_shape.rbegin(), wanted_shape.rend())) {
            mend = remedy("transpose", pattern + "=1,0");
        } else if (element_count(shape) == element_count(wanted_shape) || shape.size() != wanted_shape.size()) {
            mend = "a shape rule";
        }
        draft.conflict(say("{} is wanted as {}, but is saved as {}; use {}, or {}", leaf_name(wanted.path),
                           describe(wanted_shape), describe(shape), mend, skip_remedy(wanted.path)));
    }
}

void fit_leaf(Draft& draft, const Leaf& wanted, const FormatTraits& format)
{
    if (wanted.kind == LeafKind::Placeholder) {
        draft.make_placeholder();
    }
    if (draft.verdict == Verdict::Placeholder) {
        draft.leaf.type = wanted.type ? wanted.type : draft.leaf.type;
    } else if (draft.verdict == Verdict::Load) {
        const bool wants_null = wanted.kind == LeafKind::Value && wanted.value == Value{};
        if (wanted.kind != draft.leaf.kind || (wants_null && draft.leaf.value != Value{})) {
            draft.conflict(say("{} is wanted as {}, but is saved as {}; to leave it out, use {}",
                               leaf_name(wanted.path), content_of(wanted), content_of(draft.leaf),
                               skip_remedy(wanted.path)));
        } else if (wanted.kind == LeafKind::Tensor && wanted.type && repacked_type(*draft.leaf.type) == wanted.type) {
            draft.needs_repacking = format.dtypes.contains(wanted.type->dtype);
            if (draft.needs_repacking) {
                cast_draft(draft, wanted.type->dtype);
            }
        } else if (wanted.kind == LeafKind::Tensor && wanted.type) {
            fit_shape(draft, wanted);
            cast_draft(draft, wanted.type->dtype);
        }
    }
    if (!draft.leaf.rank) {
        const bool fits =
            wanted.type && draft.leaf.type && wanted.type->shape == draft.leaf.type->shape && !wanted.rank;
        draft.leaf.layout = fits ? wanted.layout : replicated_layout();
    }
}

Draft unsaved(const Leaf& wanted, Marker& marker)
{
    Draft draft{.leaf = wanted};
    draft.leaf.damage.clear();
    draft.leaf.damage_details = {};
    if (marker.is_marked(draft) || wanted.kind == LeafKind::Placeholder) {
        draft.make_placeholder();
    } else if (!std::holds_alternative<EmptyContainer>(wanted.value)) {
        draft.conflict(say("{} is wanted, but no source has it; use {}, {}, or {}", named(wanted),
                           option_name("rename"), option_name("fallback"), skip_remedy(wanted.path)));
        draft.verdict = Verdict::Missing;
    }
    return draft;
}

/// The keys of each list and tuple, from the leaves that are there.
std::map<std::string_view, std::set<std::string_view>> list_items(const Checkpoint& tree,
                                                                  std::span<const std::string_view> paths)
{
    std::map<std::string_view, std::set<std::string_view>> items;
    for (const std::string_view path : paths) {
        for (auto end = path.find('/'); end != std::string_view::npos; end = path.find('/', end + 1)) {
            const auto node = tree.nodes.find(path.substr(0, end));
            if (node != tree.nodes.end() &&
                (node->second.container == ContainerKind::List || node->second.container == ContainerKind::Tuple)) {
                items[node->first].insert(split(path.substr(end + 1), '/').front());
            }
        }
    }
    return items;
}

/// Items are matched by index, which means little once a list has another length.
void require_equal_lists(Resolution& resolution, const Checkpoint& wanted)
{
    std::vector<std::string_view> saved_paths;
    std::vector<std::string_view> loaded;
    for (const Draft& draft : resolution.drafts) {
        if (draft.verdict != Verdict::Unused) {
            saved_paths.emplace_back(draft.leaf.path);
        }
        if (draft.verdict == Verdict::Load) {
            loaded.emplace_back(draft.leaf.path);
        }
    }
    std::vector<std::string_view> wanted_paths(wanted.leaves.size());
    std::ranges::transform(wanted.leaves, wanted_paths.begin(),
                           [](const Leaf& leaf) { return std::string_view(leaf.path); });
    const auto saved = list_items(resolution.frame, saved_paths);
    const auto in_use = list_items(resolution.frame, loaded);
    for (const auto& [path, items] : list_items(wanted, wanted_paths)) {
        if (in_use.contains(path) && saved.at(path).size() != items.size()) {
            resolution.problems.push_back(problem_of(
                Problem::Kind::Conflict, std::string(path),
                say("{} is wanted with {}, but is saved with {}; use {}, or {}", leaf_name(std::string(path)),
                    count_of(items.size(), "item"), saved.at(path).size(), option_name("rename"), skip_remedy(path))));
        }
    }
}

} // namespace

void add_fallback(Resolution& resolution, std::vector<Draft> fallback, const Checkpoint& source, Marker* marker)
{
    std::vector<Draft>& drafts = resolution.drafts;
    const auto above = by_path(drafts);
    std::size_t filled = 0;
    for (Draft& draft : fallback) {
        if (draft.verdict == Verdict::Unused) {
            drafts.push_back(std::move(draft));
            continue;
        }
        draft.leaf.layout = replicated_layout(); // Its own is on another mesh.
        if (draft.leaf.rank) {
            draft.conflict(say("{} is per-rank state, which a fallback cannot give; restore it with {} first",
                               leaf_name(draft.leaf.path), option_name("per-rank")));
            draft.leaf.rank.reset();
        }
        const auto same = above.find(draft.leaf.path);
        Draft* const hole = same == above.end() ? nullptr : &drafts[same->second.front()];
        if (hole == nullptr && marker != nullptr && marker->is_marked(draft)) {
            draft.make_placeholder();
        } else if (hole != nullptr && hole->verdict == Verdict::Placeholder && !hole->leaf.rank &&
                   draft.verdict != Verdict::Placeholder) {
            if (hole->leaf.type && draft.leaf.type && hole->leaf.type->shape == draft.leaf.type->shape) {
                draft.leaf.layout = hole->leaf.layout;
            }
            std::swap(*hole, draft);
            draft.leave_unused("filled from " + source.location);
            ++filled;
        } else if (hole != nullptr) {
            draft.leave_unused(fmt::format("in {}, but shadowed by an earlier source", source.location));
        }
        drafts.push_back(std::move(draft));
    }
    if (filled > 0) {
        resolution.notices.push_back(
            {Notice::Level::Note, say("{} fills {}", file_name(source.location), count_of(filled, "Placeholder"))});
    }
}

void fit_to_wanted(Resolution& resolution, const Checkpoint& wanted, Marker& marker, bool strict)
{
    require_equal_lists(resolution, wanted);
    std::vector<Draft> saved = std::exchange(resolution.drafts, {});
    auto positions = by_path(saved);
    std::vector<bool> taken(saved.size());
    std::set<std::string_view> given;
    std::set<std::string_view> stumps;
    for (const Leaf& leaf : wanted.leaves) {
        const auto found = positions.find(leaf.path);
        if (found == positions.end()) {
            resolution.drafts.push_back(unsaved(leaf, marker));
            if (resolution.drafts.back().verdict != Verdict::Missing) {
                stumps.insert(leaf.path);
            }
        } else if (given.insert(leaf.path).second) {
            for (const std::size_t i : found->second) {
                taken[i] = true;
                fit_leaf(resolution.drafts.emplace_back(std::move(saved[i])), leaf, traits_of(resolution.frame.format));
            }
        }
    }
    const auto count = [&](Verdict verdict) { return std::ranges::count(resolution.drafts, verdict, &Draft::verdict); };
    if (given.empty() && count(Verdict::Missing) > 0) {
        resolution.problems.push_back(
            problem_of(Problem::Kind::Conflict, std::nullopt,
                       say("nothing matched: no path of {} is saved; use {} or {}", file_name(wanted.location),
                           option_name("rename"), option_name("root"))));
    }

    for (std::size_t i = 0; i < saved.size(); ++i) {
        if (taken[i]) {
            continue;
        }
        Draft& draft = resolution.drafts.emplace_back(std::move(saved[i]));
        // A Placeholder or an empty container in place of a subtree leaves that out on purpose.
        const std::string_view path = draft.leaf.path;
        bool on_purpose = draft.verdict == Verdict::Placeholder || draft.origin.value_or(LeafRef{}).source != 0;
        for (std::size_t end = 0; !stumps.empty() && end < path.size(); ++end) {
            on_purpose =
                on_purpose || ((end == 0 || fold_length(path, end) > 0) && stumps.contains(path.substr(0, end)));
        }
        if (draft.verdict != Verdict::Unused && strict && !on_purpose) {
            draft.conflict(say("{} is saved, but not wanted; drop {}, or use {}", leaf_name(draft.leaf.path),
                               option_name("strict"), skip_remedy(draft.leaf.path)));
            draft.is_omitted = true;
        } else if (draft.verdict != Verdict::Unused) {
            draft.leave_unused("not in the wanted tree");
            draft.is_unwanted = true;
        }
    }
    resolution.frame.root = wanted.root;
    resolution.frame.nodes = wanted.nodes;
}

} // namespace shardscope
