#include "core/plan/resolve/side_effects.hpp"

#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/resolve/moments.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace shardscope {
namespace {

bool is_loaded_tensor(const Draft& draft)
{
    return draft.verdict == Verdict::Load && draft.saved != nullptr && draft.saved->type && draft.leaf.type;
}

Message narrowed_counter(const std::vector<Draft>& drafts)
{
    for (const Draft& draft : drafts) {
        const std::string& path = draft.leaf.path;
        if (is_loaded_tensor(draft) && draft.leaf.type->shape.empty() &&
            (path.ends_with("/step") || path.ends_with(".step")) &&
            class_of(draft.leaf.type->dtype) == DTypeClass::Float && width_bits(draft.leaf.type->dtype) <= 16 &&
            draft.leaf.type->dtype != draft.saved->type->dtype) {
            return say("{} counts an optimizer's steps, and in {} it would be rounded and stop counting; to resume "
                       "training, add {}",
                       named(draft.leaf), name_of(draft.leaf.type->dtype),
                       remedy("cast", fmt::format("*step$={}", name_of(draft.saved->type->dtype))));
        }
    }
    return {};
}

Message left_unresized(const std::vector<Draft>& drafts)
{
    std::map<std::string_view, const Draft*> by_memory;
    std::map<Shape, const Draft*> by_shape;
    std::set<Shape> of_resized_moments;
    const auto memory_of = [](const Draft& draft) -> std::string_view {
        return draft.saved->tied_to ? *draft.saved->tied_to : draft.saved->path;
    };
    for (const Draft& draft : drafts) {
        if (is_loaded_tensor(draft) && draft.leaf.type->shape != draft.saved->type->shape) {
            by_memory.emplace(memory_of(draft), &draft);
            by_shape.emplace(draft.saved->type->shape, &draft);
            if (is_numbered_state(draft.saved->path)) {
                of_resized_moments.insert(draft.saved->type->shape);
            }
        }
    }
    for (const Draft& draft : drafts) {
        if (!is_loaded_tensor(draft) || draft.derivation) {
            continue;
        }
        const Shape& shape = draft.leaf.type->shape;
        if (const auto twin = by_memory.find(memory_of(draft));
            twin != by_memory.end() && twin->second->saved != draft.saved) {
            return say("{} gets a new shape, but {}, which is tied to it, stays {}; give it a {} rule too",
                       named(twin->second->leaf), named(draft.leaf), describe(shape), remedy("resize"));
        }
        if (by_shape.contains(shape) && !of_resized_moments.contains(shape) && is_numbered_state(draft.saved->path)) {
            return say(
                "{} gets a new shape, but nothing says which of the optimizer's numbered moments are its own, so "
                "all stay {}, as {} does; give those a {} rule too",
                named(by_shape.at(shape)->leaf), describe(shape), named(draft.leaf), remedy("resize"));
        }
    }
    return {};
}

} // namespace

void warn_of_side_effects(Resolution& resolution, const Recipe& recipe)
{
    const bool resizes = std::ranges::count(recipe.edits, Edit::Kind::Resize, &Edit::kind) > 0;
    for (const Message& warning : {recipe.casts.empty() ? Message() : narrowed_counter(resolution.drafts),
                                   resizes ? left_unresized(resolution.drafts) : Message()}) {
        if (!warning.empty()) {
            resolution.notices.push_back({Notice::Level::Warning, warning});
        }
    }
}

} // namespace shardscope
