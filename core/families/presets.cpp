#include "core/families/presets.hpp"

#include "core/families/parallel.hpp"
#include "core/families/placement.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/tensor_parallel.hpp"
#include "core/model/text.hpp"
#include "core/plan/messages.hpp"
#include "core/plan/spelling/rule_text.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace shardscope::families {

namespace {

template <typename Rule>
void put_first(std::vector<Rule>& rules, std::vector<Rule> first)
{
    // A recipe that was saved has them already.
    std::erase_if(first, [&](const Rule& rule) { return std::ranges::count(rules, rule) > 0; });
    rules.insert(rules.begin(), first.begin(), first.end());
}

class PresetFitter {
public:
    PresetFitter(Expansion& expansion, const Checkpoint& tree, const Json& numbers)
        : expansion_(expansion), recipe_(expansion.recipe), numbers_(numbers), mesh_(recipe_.mesh.value_or(tree.mesh)),
          own_rules_(own_patterns()), cuts_rows_too_(has_preset("llama-fsdp-tp"))
    {
        for (const Leaf& leaf : tree.leaves) {
            if (leaf.type && !leaf.type->shape.empty() && !leaf.rank && !is_trainers_own(leaf.path)) {
                weights_.push_back(&leaf);
                by_path_.emplace(leaf.path, &leaf);
            }
        }
        tp_ = has_preset("llama-tp") || cuts_rows_too_ ? axis_for("tp", "llama-tp") : nullptr;
        pp_ = has_preset("pipeline") ? axis_for("pp", "pipeline") : nullptr;
        ep_ = has_preset("experts") ? axis_for("ep", "experts") : nullptr;
    }

    void run() &&
    {
        for (const Leaf* leaf : weights_) {
            if (const auto cut = projection_cut(leaf->path, leaf->type.value().shape)) {
                fit(*leaf, *cut);
            }
        }
        require_whole_units();
        put_first(recipe_.fused_rules, std::move(fused_));
        put_first(recipe_.shard_rules, std::move(shards_));
        if (pp_ != nullptr || ep_ != nullptr) {
            put_first(recipe_.place_rules, place_layers_and_experts(weights_, numbers_, mesh_, pp_, ep_));
            std::erase_if(recipe_.presets,
                          [](const std::string& name) { return name == "pipeline" || name == "experts"; });
            if (recipe_.presets.empty()) {
                put_first(recipe_.shard_rules, {parse_shard_rule("*=-")});
            }
        }
    }

private:
    /// Something that tensor parallelism must not cut, and how many of them a tensor has.
    struct Units {
        std::int64_t count;
        const char* noun;
        const Leaf* leaf;
    };

    [[nodiscard]] bool has_preset(std::string_view name) const { return std::ranges::count(recipe_.presets, name) > 0; }

    [[nodiscard]] std::vector<std::string> own_patterns() const
    {
        std::vector<std::string> patterns(recipe_.shard_rules.size());
        std::ranges::transform(recipe_.shard_rules, patterns.begin(), &ShardRule::pattern);
        return patterns;
    }

    /// A mesh of one axis needs no particular name.
    [[nodiscard]] const MeshAxis* axis_for(const char* name, const char* preset) const
    {
        if (const auto found = mesh_.find(name)) {
            return &mesh_.axes()[*found];
        }
        if (mesh_.axes().size() != 1 || recipe_.presets.size() > 1 || cuts_rows_too_) {
            fail(ErrorKind::Usage, "the preset '{}' needs a mesh with the axis '{}', but the mesh is {}",
                 cuts_rows_too_ && std::string_view(name) == "tp" ? "llama-fsdp-tp" : preset, name, mesh_.to_string());
        }
        return &mesh_.axes().front();
    }

    [[nodiscard]] const Shape* shape_at(const ProjectionCut& beside, std::string_view name) const
    {
        const char fold = beside.before.ends_with('/') ? '/' : '.';
        std::string rest(name);
        std::ranges::replace(rest, '.', fold);
        const auto found = by_path_.find(std::string(beside.before) + rest);
        return found != by_path_.end() ? &found->second->type.value().shape : nullptr;
    }

    void conflict(const Leaf& leaf, const Message& message)
    {
        if (expansion_.problems.empty()) {
            expansion_.problems.push_back(problem_of(Problem::Kind::Conflict, leaf.path, message));
        }
    }

    void fit(const Leaf& leaf, const ProjectionCut& cut)
    {
        const Shape& shape = leaf.type.value().shape;
        const bool is_wide = tp_ != nullptr && tp_->size > 1;
        const bool has_experts = shape.size() == 3 && cut.before.find("experts") != std::string_view::npos;
        const bool is_preset_cut = is_wide && !own_rules_.last_match(leaf.path);
        if (is_preset_cut && (cut.kind == ProjectionCut::Kind::Unknown || (has_experts && !are_experts_usual(cut)))) {
            conflict(leaf, say("{} is packed or laid out in a way that the preset does not know; give it a {} rule",
                               named(leaf), remedy("shard")));
        }
        if (is_preset_cut && cut.dimension) {
            count_units(leaf, cut);
        }
        const std::string_view end =
            std::string_view(leaf.path).substr(cut.before.size() - (cut.before.empty() ? 0 : 1));
        // The presets' own rules are right for these.
        const bool is_usual = cut.kind == ProjectionCut::Kind::Weight && cut.parts == ProjectionCut::Parts::One &&
                              shape.size() <= 2 && end.find("base_layer") == std::string_view::npos;
        const std::string pattern = (cut.before.empty() ? "" : "*") + Pattern::literal(end, true);
        if (is_usual || cut.kind == ProjectionCut::Kind::Unknown || (tp_ == nullptr && !has_experts) ||
            !patterns_.insert(pattern).second) {
            return;
        }
        ShardRule& rule = shards_.emplace_back(ShardRule{pattern});
        rule.axes.resize(cut.dimension.value_or(0) + 1);
        if (has_experts && ep_ != nullptr) {
            rule.axes.front().push_back(ep_->name);
        }
        if (tp_ != nullptr && cut.dimension) {
            rule.axes.back().push_back(tp_->name);
        }
        if (cuts_rows_too_) {
            rule.axes.front().emplace_back("dp");
        }
        if (is_wide && cut.dimension && cut.parts != ProjectionCut::Parts::One) {
            fused_.push_back({pattern, *cut.dimension, parts_of(leaf, cut, shape[*cut.dimension])});
        }
    }

    /// Some families store their fused experts with the inputs first.
    [[nodiscard]] bool are_experts_usual(const ProjectionCut& cut) const
    {
        const Shape* const first = shape_at(cut, "gate_up_proj");
        const Shape* const last = shape_at(cut, "down_proj");
        return first != nullptr && last != nullptr && first->size() == 3 && last->size() == 3 &&
               (*first)[1] == 2 * (*last)[2] && (*first)[2] == (*last)[1];
    }

    [[nodiscard]] Shape parts_of(const Leaf& leaf, const ProjectionCut& cut, std::int64_t size)
    {
        Shape shares{1, 1};
        if (cut.parts == ProjectionCut::Parts::QueryKeyValue) {
            const auto heads = count_in(numbers_, heads_key);
            const auto groups = count_in(numbers_, groups_key);
            const Shape* const whole = shape_at(cut, "qkv_proj.weight");
            const Shape* const output = shape_at(cut, "o_proj.weight");
            // Families that have no o_proj beside it order the rows in other ways.
            if (whole != nullptr && output != nullptr && whole->front() > output->back()) {
                const std::int64_t rest = whole->front() - output->back();
                shares = {2 * output->back(), rest, rest};
            } else if (whole == nullptr && heads && groups) {
                shares = {*heads, *groups, *groups};
            } else {
                conflict(leaf, say("nothing says where Q, K and V lie in {}; give the model's {}, or {} and {} rules",
                                   named(leaf), remedy("config"), remedy("shard"), remedy("fused")));
                return {size};
            }
        }
        const std::int64_t unit =
            std::reduce(shares.begin(), shares.end(), std::int64_t{0}, std::gcd<std::int64_t, std::int64_t>);
        const std::int64_t count = std::reduce(shares.begin(), shares.end()) / unit;
        if (size % count != 0) {
            conflict(leaf, say("{} does not divide into the parts of its projection; give it {} and {} rules",
                               named(leaf), remedy("shard"), remedy("fused")));
            return {size};
        }
        for (std::int64_t& share : shares) {
            share = share / unit * (size / count);
        }
        return shares;
    }

    void count_units(const Leaf& leaf, const ProjectionCut& cut)
    {
        const std::size_t dimension = cut.dimension.value();
        const std::int64_t size = leaf.type.value().shape[dimension];
        const auto groups = count_in(numbers_, groups_key);
        if (cut.cuts_heads && groups) {
            units_.push_back({*groups, groups == count_in(numbers_, heads_key) ? "head" : "key/value head", &leaf});
        }
        has_uncounted_heads_ = has_uncounted_heads_ || (cut.cuts_heads && !groups);
        const Shape* const weight = shape_at(cut, std::string(cut.projection) + ".weight");
        if (cut.kind == ProjectionCut::Kind::Scales && weight != nullptr && dimension < weight->size() &&
            size != (*weight)[dimension]) {
            for (const std::int64_t part :
                 cut.parts == ProjectionCut::Parts::One ? Shape{size} : parts_of(leaf, cut, size)) {
                // A last block that is cut short would shift the ranks' shares against the blocks.
                const std::int64_t block = (*weight)[dimension] / std::max<std::int64_t>(size, 1);
                const bool is_even =
                    block * size == (*weight)[dimension] && std::has_single_bit(static_cast<std::uint64_t>(block));
                units_.push_back(
                    {is_even ? part : 1, is_even ? "quantisation block" : "run of quantisation blocks", &leaf});
            }
        }
    }

    void require_whole_units()
    {
        std::int64_t common = 0;
        for (const Units& units : units_) {
            common = std::gcd(common, units.count);
        }
        for (const auto& [count, noun, leaf] : units_) {
            if (count % tp_->size != 0) {
                conflict(*leaf, say("{} ranks along '{}' would cut one of the {} of {}; {}", tp_->size, tp_->name,
                                    count_of(count, noun), named(*leaf), sizes_dividing(common)));
            }
        }
        if (has_uncounted_heads_) {
            expansion_.notices.push_back(
                {Notice::Level::Note,
                 say("nothing counts the model's heads, so one may be cut; to check, give its {}", remedy("config"))});
        }
    }

    Expansion& expansion_;
    Recipe& recipe_;
    const Json& numbers_;
    Mesh mesh_;
    PatternList own_rules_;
    bool cuts_rows_too_;
    /// Null unless a preset cuts along it.
    const MeshAxis* tp_;
    const MeshAxis* pp_;
    const MeshAxis* ep_;
    std::vector<const Leaf*> weights_;
    std::map<std::string_view, const Leaf*, std::less<>> by_path_;
    std::set<std::string> patterns_;
    std::vector<ShardRule> shards_;
    std::vector<FusedRule> fused_;
    std::vector<Units> units_;
    bool has_uncounted_heads_ = false;
};

} // namespace

bool is_model_preset(const std::string& name)
{
    return name == "llama-tp" || name == "llama-fsdp-tp" || name == "pipeline" || name == "experts";
}

void fit_presets(Expansion& expansion, const Checkpoint& tree, const Json& numbers)
{
    PresetFitter(expansion, tree, numbers).run();
}

} // namespace shardscope::families
