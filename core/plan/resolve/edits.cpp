#include "core/plan/resolve/edits.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/literal_index.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/resolve/moments.hpp"
#include "core/plan/resolve/shape_edits.hpp"
#include "core/plan/spelling/edit_text.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/plan/spelling/required_text.hpp"

#include <algorithm>
#include <set>

namespace shardscope {
namespace {

bool starts_key(std::string_view path, std::size_t at)
{
    return at == 0 || fold_length(path, at - 1) == 1 || (at >= 3 && fold_length(path, at - 3) == 3);
}

/// A path around the first place where a name fills whole keys of it.
struct Place {
    std::string before;
    std::string after;
    /// What stands for `{}`, if the name has that.
    std::int64_t number = 0;

    [[nodiscard]] std::string with(std::string_view name) const { return fmt::format("{}{}{}", before, name, after); }
};

std::optional<Place> find_name(std::string_view path, std::string_view name)
{
    const auto hole = name.find("{}");
    const std::string_view head = name.substr(0, hole);
    const std::string_view tail = hole == std::string_view::npos ? "" : name.substr(hole + 2);
    for (auto at = path.find(head); at != std::string_view::npos; at = path.find(head, at + 1)) {
        const std::size_t digits = at + head.size();
        const std::size_t end = hole == std::string_view::npos
                                    ? digits
                                    : std::min(path.find_first_not_of("0123456789", digits), path.size());
        const auto number = hole == std::string_view::npos ? std::optional<std::int64_t>(0)
                                                           : parse_integer(path.substr(digits, end - digits));
        const std::size_t rest = end + tail.size();
        if (number && starts_key(path, at) && path.substr(end).starts_with(tail) &&
            (rest == path.size() || fold_length(path, rest) > 0)) {
            return Place{std::string(path.substr(0, at)), std::string(path.substr(rest)), *number};
        }
    }
    return std::nullopt;
}

bool has_shape(const Draft& draft)
{
    return draft.verdict != Verdict::Unused && draft.leaf.type && draft.leaf.opaque_type.empty();
}

/// Whether the same steps lead to both, each from one saved tensor.
bool derived_alike(const Derivation& a, const Derivation& b)
{
    return std::tie(a.step, a.shape, a.axes, a.offset) == std::tie(b.step, b.shape, b.axes, b.offset) &&
           a.inputs.size() == b.inputs.size() && a.inputs.size() <= 1 &&
           (a.inputs.empty() || derived_alike(*a.inputs.front(), *b.inputs.front()));
}

class Editor {
public:
    Editor(std::vector<Draft>& drafts, const Checkpoint& source, const Edit& edit, EditTerms terms, Marker* marker)
        : drafts_(drafts), source_(source), edit_(edit), marker_(marker), terms_(std::move(terms))
    {
    }

    /// Applies the edit, and throws Usage if it matches no draft. One that acts singly is tried only on `candidates`.
    void run(std::span<Draft* const> candidates = {})
    {
        using enum Edit::Kind;
        switch (edit_.kind) {
        case Rename: rename(candidates); break;
        case Split:
        case Unstack: divide(); break;
        case Concat:
        case Stack: gather(); break;
        case Resize: resize_with_moments(); break;
        case Drop: drop(candidates); break;
        case Copy: copy(); break;
        case Tie: tie(); break;
        default: change_shapes(candidates);
        }
        if (!matched_) {
            const auto example =
                std::ranges::find_if(drafts_, [](const Draft& draft) { return draft.verdict != Verdict::Unused; });
            fail(ErrorKind::Usage, "{}: {} matches nothing{}", file_name(source_.location), mention_of(edit_),
                 example == drafts_.end() ? "" : fmt::format("; by then its paths look like '{}'", example->leaf.path));
        }
    }

private:
    void set_path(Draft& draft, std::string path)
    {
        matched_ = true;
        draft.leaf.path = std::move(path);
        draft.named_by = &edit_;
    }

    void rename(std::span<Draft* const> candidates)
    {
        const Renamer renamer(terms_.subject, terms_.names.front());
        for (Draft* draft : candidates) {
            if (std::string path = draft->leaf.path; renamer.apply(path)) {
                set_path(*draft, is_utf8(path) ? std::move(path) : printable(path));
            }
        }
    }

    void drop(std::span<Draft* const> candidates)
    {
        const Renamer finder(terms_.subject, "");
        for (Draft* draft : candidates) {
            if (std::string path = draft->leaf.path; finder.apply(path)) {
                matched_ = true;
                draft->leave_unused("dropped");
            }
        }
    }

    [[nodiscard]] std::vector<Draft>::iterator tensor_at(const std::string& path) const
    {
        return std::ranges::find_if(drafts_, [&](const Draft& draft) {
            return has_shape(draft) && !draft.leaf.rank && draft.leaf.path == path;
        });
    }

    void copy()
    {
        if (const auto original = tensor_at(terms_.subject); original != drafts_.end()) {
            Draft twin = *original;
            twin.equal_copies.clear();
            twin.changes.emplace_back("copied");
            set_path(twin, terms_.names.front());
            drafts_.push_back(std::move(twin));
        }
    }

    /// Leaves the subject out in favour of its twin, to which the job must find it equal.
    void tie()
    {
        const auto spare = tensor_at(terms_.subject);
        const auto kept = tensor_at(terms_.names.front());
        if (spare == drafts_.end() || kept == drafts_.end()) {
            return;
        }
        matched_ = true;
        const bool is_one_memory =
            spare->saved->tied_to.value_or(spare->saved->path) == kept->saved->tied_to.value_or(kept->saved->path);
        if (spare->problem) {
            kept->conflict(spare->problem->details, spare->problem->kind);
        } else if (spare->saved->type != kept->saved->type) {
            kept->conflict(say("{} cannot be tied to {}, as they were saved with different types", named(*spare->saved),
                               named(*kept->saved)));
        } else if (!derived_alike(*spare->derived(), *kept->derived())) {
            kept->conflict(say("{} cannot be tied to {}, as rules have changed them in different ways; tie them first",
                               named(spare->leaf), named(kept->leaf)));
        } else if (!is_one_memory && spare->verdict == Verdict::Load && kept->verdict == Verdict::Load) {
            kept->equal_copies.push_back(*spare->origin);
        }
        spare->leaf.path = spare->saved->path;
        spare->leave_unused(fmt::format("tied to '{}'", kept->saved->path));
    }

    void change_shapes(std::span<Draft* const> candidates)
    {
        PatternList pattern({terms_.subject});
        for (Draft* draft : candidates) {
            if (!has_shape(*draft) || !draft->last_match(pattern)) {
                continue;
            }
            matched_ = true;
            if (edit_.kind == Edit::Kind::Transpose) {
                transpose(*draft, {terms_.numbers.begin(), terms_.numbers.end()});
            } else {
                reshape(*draft, terms_.numbers);
            }
        }
    }

    void resize_with_moments()
    {
        PatternList pattern({terms_.subject});
        std::vector<Draft*> chosen;
        std::vector<Draft*> others;
        std::set<std::pair<std::size_t, Shape>> resized;
        for (Draft& draft : drafts_) {
            if (!has_shape(draft) || draft.leaf.type->shape.empty()) {
                continue;
            }
            const bool matches = draft.last_match(pattern).has_value();
            (matches ? chosen : others).push_back(&draft);
            if (matches) {
                resized.emplace(draft.origin->leaf, draft.leaf.type->shape);
            }
        }
        matched_ = !chosen.empty();
        const auto parameters = parameters_of_moments(source_);
        // If all the parameters of a shape are resized, it does not matter which of them a numbered moment belongs to.
        std::map<Shape, std::size_t> all_of_shape;
        for (const auto& [leaf, shape] : resized) {
            if (!is_numbered_state(source_.leaves[leaf].path)) {
                all_of_shape.emplace(shape, leaf);
            }
        }
        for (const Draft* draft : others) {
            if (all_of_shape.contains(draft->leaf.type->shape) && !is_numbered_state(draft->saved->path)) {
                all_of_shape.erase(draft->leaf.type->shape);
            }
        }
        for (Draft* draft : others) {
            auto parameter = parameters[draft->origin->leaf];
            if (const auto any = all_of_shape.find(draft->leaf.type->shape); !parameter && any != all_of_shape.end()) {
                parameter = any->second;
            }
            if (parameter && resized.contains({*parameter, draft->leaf.type->shape}) &&
                (marker_ == nullptr || !marker_->is_marked(*draft))) {
                draft->changes.push_back(fmt::format("resized with '{}'", source_.leaves[*parameter].path));
                chosen.push_back(draft);
            }
        }
        for (Draft* draft : chosen) {
            if (terms_.to_like) {
                draft->may_resize = true;
            } else {
                resize(*draft, terms_.numbers);
            }
        }
    }

    [[nodiscard]] std::string part_name(std::size_t i) const
    {
        if (terms_.names.size() > 1) {
            return terms_.names[i];
        }
        std::string name = terms_.names.front();
        return name.replace(name.find("{}"), 2, std::to_string(i));
    }

    void divide()
    {
        std::vector<Draft> result;
        for (Draft& draft : drafts_) {
            const auto place = has_shape(draft) ? find_name(draft.leaf.path, terms_.subject) : std::nullopt;
            if (!place) {
                result.push_back(std::move(draft));
                continue;
            }
            auto parts = edit_.kind == Edit::Kind::Split ? split(draft, terms_.dimension, terms_.numbers)
                                                         : unstack(draft, terms_.dimension);
            for (std::size_t i = 0; i < parts.size(); ++i) {
                set_path(parts[i], place->with(part_name(i)));
                result.push_back(std::move(parts[i]));
            }
        }
        drafts_ = std::move(result);
    }

    [[nodiscard]] std::optional<Place> find_part(const Draft& draft) const
    {
        for (std::size_t i = 0; has_shape(draft) && i < terms_.names.size(); ++i) {
            if (auto place = find_name(draft.leaf.path, terms_.names[i])) {
                place->number += static_cast<std::int64_t>(i);
                return place;
            }
        }
        return std::nullopt;
    }

    void gather()
    {
        struct Group {
            std::size_t position;
            Place place;
            std::multimap<std::int64_t, Draft> parts;
        };
        std::map<std::tuple<std::string, std::string, std::optional<int>>, Group> groups;
        std::vector<Draft> result;
        for (Draft& draft : drafts_) {
            const auto place = find_part(draft);
            if (!place) {
                result.push_back(std::move(draft));
                continue;
            }
            const auto [group, is_new] =
                groups.try_emplace({place->before, place->after, draft.leaf.rank}, Group{result.size(), *place});
            result.resize(result.size() + (is_new ? 1 : 0));
            group->second.parts.emplace(place->number, std::move(draft));
        }
        for (auto& [key, group] : groups) {
            const std::size_t wanted = std::max(terms_.names.size(), group.parts.size());
            std::size_t whole = 0;
            while (whole < wanted && group.parts.count(static_cast<std::int64_t>(whole)) == 1) {
                ++whole;
            }
            std::vector<Draft> parts;
            for (auto& [number, part] : group.parts) {
                parts.push_back(std::move(part));
            }
            Draft& joined = result[group.position] =
                concatenate(std::move(parts), terms_.dimension, edit_.kind == Edit::Kind::Stack);
            set_path(joined, group.place.with(terms_.subject));
            if (whole < wanted) {
                const std::size_t lacking = terms_.names.size() > 1 ? std::min(whole, terms_.names.size() - 1) : whole;
                joined.conflict(say("{} cannot make {}: there is not exactly one {}",
                                    option_name(std::string(name_of(edit_.kind))), leaf_name(joined.leaf.path),
                                    leaf_name(group.place.with(part_name(lacking)))));
            }
        }
        drafts_ = std::move(result);
    }

    std::vector<Draft>& drafts_;
    const Checkpoint& source_;
    const Edit& edit_;
    Marker* marker_;
    EditTerms terms_;
    bool matched_ = false;
};

bool takes_expression(const Edit& edit)
{
    return edit.kind == Edit::Kind::Rename || edit.kind == Edit::Kind::Drop;
}

/// Whether what the edit does to a draft depends on no other, and neither adds nor removes any.
bool acts_singly(const Edit& edit)
{
    return takes_expression(edit) || edit.kind == Edit::Kind::Transpose || edit.kind == Edit::Kind::Reshape;
}

/// Applies edits that act singly, in their order. Each draft waits at the next edit whose text occurs in one of its
/// names, and is looked up again after it, so that one rule for each tensor takes linear time.
void apply_singly(std::vector<Draft>& drafts, const Checkpoint& source, std::span<const Edit> edits)
{
    std::vector<EditTerms> terms;
    std::vector<std::vector<std::string>> required;
    for (const Edit& edit : edits) {
        const std::string& subject = terms.emplace_back(parse_edit(edit)).subject;
        required.push_back(takes_expression(edit) ? text_required_by(subject) : Pattern(subject).literals());
    }
    const LiteralIndex index(required);
    const bool has_patterns = !std::ranges::all_of(edits, takes_expression);
    std::vector<std::vector<Draft*>> waiting(edits.size());
    const auto send_on = [&](Draft& draft, std::size_t from) {
        if (draft.verdict == Verdict::Unused || from == edits.size()) {
            return;
        }
        std::size_t next = index.next_candidate(draft.leaf.path, from);
        if (has_patterns) {
            draft.for_each_former_name(
                [&](std::string_view name) { next = std::min(next, index.next_candidate(name, from)); });
        }
        if (next < edits.size()) {
            waiting[next].push_back(&draft);
        }
    };
    for (Draft& draft : drafts) {
        send_on(draft, 0);
    }
    for (std::size_t i = 0; i < edits.size(); ++i) {
        std::vector<Draft*> candidates = std::move(waiting[i]);
        std::ranges::sort(candidates);
        Editor(drafts, source, edits[i], std::move(terms[i]), nullptr).run(candidates);
        for (Draft* draft : candidates) {
            send_on(*draft, i + 1);
        }
    }
}

} // namespace

void apply_edits(std::vector<Draft>& drafts, const Checkpoint& source, const std::vector<Edit>& edits, Marker* marker)
{
    for (auto edit = edits.begin(); edit != edits.end();) {
        if (const auto end = std::find_if_not(edit, edits.end(), acts_singly); end != edit) {
            apply_singly(drafts, source, {edit, end});
            edit = end;
        } else {
            Editor(drafts, source, *edit, parse_edit(*edit), marker).run();
            ++edit;
        }
    }
}

} // namespace shardscope
