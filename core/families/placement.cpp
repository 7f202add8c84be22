#include "core/families/placement.hpp"

#include "core/families/parallel.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <string>

namespace shardscope::families {

namespace {

/// For each of `sizes` its stage, or nothing if the stages cannot hold them within `limit`. None is left empty.
std::vector<int> stages_within(std::span<const std::uint64_t> sizes, int stages, std::uint64_t limit)
{
    std::vector<int> chosen;
    int stage = 0;
    std::uint64_t load = 0;
    for (const std::uint64_t size : sizes) {
        const bool is_needed_later = std::ssize(sizes) - std::ssize(chosen) < stages - stage;
        if (!chosen.empty() && (load + size > limit || is_needed_later)) {
            ++stage;
            load = 0;
        }
        if (stage == stages || size > limit) {
            return {};
        }
        load += size;
        chosen.push_back(stage);
    }
    return chosen;
}

std::vector<int> balanced_stages(std::span<const std::uint64_t> sizes, int stages)
{
    std::uint64_t enough = std::reduce(sizes.begin(), sizes.end());
    for (std::uint64_t least = 0; least < enough;) {
        const std::uint64_t limit = std::midpoint(least, enough);
        if (stages_within(sizes, stages, limit).empty()) {
            least = limit + 1;
        } else {
            enough = limit;
        }
    }
    return stages_within(sizes, stages, enough);
}

using NaturalOrder = decltype([](const std::string& a, const std::string& b) { return natural_less(a, b); });

/// By the start of their paths, the stage of each layer and of each tensor outside the layers.
std::map<std::string, std::vector<int>> stages_of(std::span<const Leaf* const> weights, bool is_tied,
                                                  const MeshAxis& axis)
{
    static const RE2 layer_form(R"(^((?:.*?[./])??(?:layers?|h|blocks?)[./]\d+)[./])", RE2::Latin1);
    static const RE2 embedding(R"(embed|\bw[tp]e\b)", RE2::Latin1);
    std::map<std::string, std::uint64_t, NaturalOrder> layers;
    std::map<std::string, std::vector<int>> stages;
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    const bool has_head =
        std::ranges::any_of(weights, [](const Leaf* leaf) { return leaf->path.find("lm_head") != std::string::npos; });
    for (const Leaf* leaf : weights) {
        if (std::string layer; RE2::PartialMatch(leaf->path, layer_form, &layer)) {
            layers[layer] += leaf->size_bytes();
            continue;
        }
        const bool is_first = RE2::PartialMatch(leaf->path, embedding);
        // The last stage computes its logits with a tied embedding.
        const bool is_last = !is_first || (is_tied && !has_head);
        before += is_first ? leaf->size_bytes() : 0;
        after += is_last ? leaf->size_bytes() : 0;
        stages[leaf->path] = is_first && is_last && axis.size > 1 ? std::vector{0, axis.size - 1}
                                                                  : std::vector{is_first ? 0 : axis.size - 1};
    }
    if (std::ssize(layers) < axis.size) {
        fail(ErrorKind::Conflict, "the mesh has {} along '{}', but the model has only {}", count_of(axis.size, "stage"),
             axis.name, count_of(layers.size(), "numbered layer"));
    }
    std::vector<std::uint64_t> sizes;
    sizes.reserve(layers.size());
    for (const auto& [layer, size] : layers) {
        sizes.push_back(size);
    }
    sizes.front() += before;
    sizes.back() += after;
    const std::vector<int> chosen = balanced_stages(sizes, axis.size);
    auto stage = chosen.begin();
    for (const auto& [layer, size] : layers) {
        stages[layer] = {*stage++};
    }
    return stages;
}

} // namespace

std::vector<PlaceRule> place_layers_and_experts(std::span<const Leaf* const> weights, const Json& numbers,
                                                const Mesh& mesh, const MeshAxis* stages, const MeshAxis* experts)
{
    std::map<std::string, std::vector<int>> placed;
    std::vector<PlaceRule> rules;
    if (stages != nullptr) {
        placed = stages_of(weights, numbers.value(tied_key, Json()) == true, *stages);
        for (const auto& [start, positions] : placed) {
            rules.push_back({Pattern::literal(start), stages->name, positions});
        }
    }
    if (experts == nullptr) {
        return rules;
    }
    static const RE2 expert_form(R"(^((?:.*[./])?experts[./](\d{1,9}))[./])", RE2::Latin1);
    std::map<std::string, std::int64_t, NaturalOrder> numbered;
    std::int64_t count = 0;
    for (const Leaf* leaf : weights) {
        std::string start;
        if (std::int64_t number = 0; RE2::PartialMatch(leaf->path, expert_form, &start, &number)) {
            numbered.emplace(start, number);
            count = std::max(count, number + 1);
        } else if (const Shape& shape = leaf->type.value().shape;
                   shape.size() == 3 && leaf->path.find("experts") != std::string::npos) {
            count = std::max(count, shape.front());
        }
    }
    if (count == 0) {
        fail(ErrorKind::Conflict, "the preset 'experts' finds none in the model");
    }
    if (count % experts->size != 0) {
        fail(ErrorKind::Conflict, "{} ranks along '{}' cannot share {} equally; {}", experts->size, experts->name,
             count_of(count, "expert"), sizes_dividing(count));
    }
    for (const auto& [start, number] : numbered) {
        const auto position = static_cast<int>(number / (count / experts->size));
        PlaceRule& rule = rules.emplace_back(PlaceRule{Pattern::literal(start), experts->name, {position}});
        // A rule names one axis, so on two it lists the ranks. Its layer is the last start before its own.
        if (const auto layer = placed.upper_bound(start);
            layer != placed.begin() && start.starts_with(std::prev(layer)->first)) {
            rule = {rule.pattern};
            for (int rank = 0; rank < mesh.ranks(); ++rank) {
                if (mesh.coordinate(rank, experts - mesh.axes().data()) == position &&
                    mesh.coordinate(rank, stages - mesh.axes().data()) == std::prev(layer)->second.front()) {
                    rule.positions.push_back(rank);
                }
            }
        }
    }
    return rules;
}

} // namespace shardscope::families
