#include "core/families/rules.hpp"

#include "core/families/layers.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/renamer.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <set>
#include <unordered_set>
#include <utility>

namespace shardscope::families {

namespace {

using Kind = Edit::Kind;

/// Expressions for the fewest starts of paths that take in all of `dropped` and none of `kept`.
std::set<std::string> starts_covering(std::span<const std::string_view> dropped,
                                      const std::unordered_set<std::string_view>& kept)
{
    const auto next_end = [](std::string_view path, std::size_t end) {
        while (end < path.size() && fold_length(path, end) == 0) {
            ++end;
        }
        return end;
    };
    std::unordered_set<std::string_view> taken;
    for (const std::string_view path : dropped.empty() ? std::unordered_set<std::string_view>() : kept) {
        for (std::size_t end = 0; end < path.size();) {
            end = next_end(path, end + 1);
            taken.insert(path.substr(0, end));
        }
    }
    std::set<std::string> starts;
    for (const std::string_view path : dropped) {
        std::size_t end = 0;
        do {
            end = std::min(next_end(path, end + 1), path.size());
        } while (end < path.size() && taken.contains(path.substr(0, end)));
        starts.insert(Renamer::quote(path.substr(0, end)) + (end < path.size() ? "(?:[./]|%2F)" : "$"));
    }
    return starts;
}

class RuleWriter {
public:
    explicit RuleWriter(const Model& model) : model_(model) {}

    template <typename... Args>
    void add(Kind kind, fmt::format_string<const Args&...> text, const Args&... args)
    {
        edits.push_back({kind, fmt::format(text, args...)});
    }

    /// From the tensors of `row` to those of its roles.
    void take_apart(const Row& row)
    {
        const std::string whole = whole_name(row);
        std::string expression = Renamer::quote(row.name.with("\n", "\n"));
        for (auto at = expression.find('\n'); at != std::string::npos; at = expression.find('\n')) {
            expression.replace(at, 1, R"((\d+))");
        }
        add(Kind::Rename, "^{}$={}{}{}", expression, whole, row.name.has(expert_hole) ? R"(.\2)" : "",
            row.name.has(layer_hole) ? R"(.\1)" : "");
        for (std::size_t axis = 0; axis < model_.leading_axes(row).size(); ++axis) {
            add(Kind::Unstack, "{0}=0:{0}.{{}}", whole);
        }
        if (const std::int64_t padding = row.is_padded ? padding_of(row) : 0; padding > 0) {
            add(Kind::Split, "{0}=0:{0}@{1},padding-of-{2}@{3}", whole, shape(row.roles.front()).front(),
                row.roles.front(), padding);
            add(Kind::Drop, "^padding-of-");
        }
        if (row.join == Row::Join::None) {
            return;
        }
        // Parts are cut along the rows of one group, or else along the first axis.
        const bool is_grouped = row.join == Row::Join::Grouped;
        const std::int64_t groups = is_grouped ? number(groups_key) : 1;
        std::vector<std::string> parts;
        parts.reserve(row.roles.size());
        for (const std::string& id : row.roles) {
            parts.push_back(fmt::format("~{}@{}", id, row.join == Row::Join::Stacked ? 1 : shape(id).front() / groups));
        }
        if (is_grouped) {
            reshape(whole, {groups, -1}, row.roles.front());
        }
        add(Kind::Split, "{}={}:{}", whole, is_grouped ? 1 : 0, join(parts, ","));
        for (const std::string& id : row.join == Row::Join::Fused ? std::vector<std::string>() : row.roles) {
            reshape('~' + id, {shape(id).front()}, id);
        }
    }

    /// The reverse of take_apart.
    void put_together(const Row& row)
    {
        const std::string whole = whole_name(row);
        const bool is_grouped = row.join == Row::Join::Grouped;
        std::vector<std::string> parts;
        for (const std::string& id : row.roles) {
            parts.push_back('~' + id);
            if (is_grouped || row.join == Row::Join::Stacked) {
                reshape(parts.back(), {is_grouped ? number(groups_key) : 1, -1}, id);
            }
        }
        if (row.join != Row::Join::None) {
            add(Kind::Concat, "{}={}:{}", whole, is_grouped ? 1 : 0, join(parts, ","));
        }
        if (is_grouped) {
            reshape(whole, {-1}, row.roles.front());
        }
        for (std::size_t axis = 0; axis < model_.leading_axes(row).size(); ++axis) {
            add(Kind::Stack, "{0}=0:{0}.{{}}", whole);
        }
        const bool has_expert = row.name.has(expert_hole);
        add(Kind::Rename, "^{}{}{}$={}", whole, has_expert ? R"(\.(\d+))" : "",
            row.name.has(layer_hole) ? R"(\.(\d+))" : "", row.name.with(has_expert ? R"(\2)" : R"(\1)", R"(\1)"));
    }

    /// Between RoPE's two orders of a head's rows: in pairs, and in halves.
    void reorder(const std::string& id, bool to_pairs)
    {
        const std::int64_t half = number(head_size_key) / 2;
        Shape axes(shape(id).size() + 2);
        std::iota(axes.begin(), axes.end(), 0);
        std::swap(axes[1], axes[2]);
        reshape('~' + id, to_pairs ? Shape{-1, 2, half} : Shape{-1, half, 2}, id);
        add(Kind::Transpose, "~{}={}", id, join(axes, ","));
        reshape('~' + id, {shape(id).front()}, id);
    }

    std::vector<Edit> edits;

private:
    static std::string whole_name(const Row& row) { return '~' + join(row.roles, "-"); }

    [[nodiscard]] std::int64_t number(const char* key) const { return count_in(model_.numbers, key).value(); }
    [[nodiscard]] Shape shape(const std::string& id) const { return model_.shape_of(model_.role(id)).value(); }

    /// How many more rows the tensors of `row` have than their role.
    [[nodiscard]] std::int64_t padding_of(const Row& row) const
    {
        const auto first = std::ranges::find_if(model_.weights.tensors, [&](const Weight& tensor) {
            return tensor.row && &model_.weights.layout.rows[*tensor.row] == &row;
        });
        return first->leaf->type.value().shape[model_.leading_axes(row).size()] - shape(row.roles.front()).front();
    }

    /// Gives `name` the sizes `rows` in place of the first dimension of the role `id`.
    void reshape(const std::string& name, Shape rows, const std::string& id)
    {
        const Shape own = shape(id);
        rows.insert(rows.end(), own.begin() + 1, own.end());
        add(Kind::Reshape, "{}={}", name, join(rows, ","));
    }

    const Model& model_;
};

/// The rows that the model has tensors of. Experts come last, as every rule takes time for each tensor there is by
/// then.
std::vector<const Row*> rows_held(const Model& model)
{
    std::set<const Row*> held;
    for (const Weight& tensor : model.weights.tensors) {
        if (tensor.row) {
            held.insert(&model.weights.layout.rows[*tensor.row]);
        }
    }
    std::vector<const Row*> rows(held.begin(), held.end());
    std::ranges::stable_partition(
        rows, [&](const Row* row) { return !model.role(row->roles.front()).name.has(expert_hole); });
    return rows;
}

bool any_holds(std::span<const Row* const> rows, std::string_view id)
{
    return std::ranges::any_of(rows, [&](const Row* row) { return std::ranges::count(row->roles, id) > 0; });
}

} // namespace

std::vector<Edit> rules_to_isolate(const Checkpoint& tree, const Weights& weights)
{
    constexpr std::size_t starts_in_rule = 200;
    std::unordered_set<std::string_view> kept;
    for (const Weight& tensor : weights.tensors) {
        kept.insert(tensor.leaf->path);
    }
    std::vector<std::string_view> dropped;
    for (const Leaf& leaf : tree.leaves) {
        if (!kept.contains(leaf.path)) {
            dropped.emplace_back(leaf.path);
        }
    }
    std::vector<Edit> edits;
    for (const std::string& expression : weights.layout.ignored) {
        const Renamer finder(expression, "");
        const auto matches = [&](std::string_view path) {
            std::string copy(path);
            return finder.apply(copy);
        };
        if (std::ranges::any_of(dropped, matches) && std::ranges::none_of(kept, matches)) {
            edits.push_back({Kind::Drop, expression});
            std::erase_if(dropped, matches);
        }
    }
    const std::set<std::string> cover = starts_covering(dropped, kept);
    const std::vector<std::string> starts(cover.begin(), cover.end());
    for (std::size_t first = 0; first < starts.size(); first += starts_in_rule) {
        const auto some = std::span(starts).subspan(first, std::min(starts_in_rule, starts.size() - first));
        edits.push_back({Kind::Drop, fmt::format("^(?:{})", join(some, "|"))});
    }
    if (weights.has_wrappers) {
        edits.push_back({Kind::Rename, fmt::format(R"({}=\1)", wrappers)});
    }
    if (!weights.prefix.empty()) {
        edits.push_back({Kind::Rename, fmt::format(R"(^{}(.*)=\1)", Renamer::quote(weights.prefix))});
    }
    return edits;
}

std::vector<const Row*> rows_to_write(const Model& model, const ModelLayout& target)
{
    const Family& family = model.family.value();
    const auto is_wanted = [&](const std::string& id) {
        return family.role(id) != nullptr && (id != head_role || !model.is_tied() || target.repeats_tied_head);
    };
    std::vector<const Row*> rows;
    for (const Row& row : target.rows) {
        const auto is_taken = [&](const std::string& id) { return any_holds(rows, id); };
        if (row.is_written && std::ranges::all_of(row.roles, is_wanted) && std::ranges::none_of(row.roles, is_taken)) {
            rows.push_back(&row);
        }
    }
    for (const Role& role : family.roles) {
        if (is_wanted(role.id) && !any_holds(rows, role.id)) {
            fail(ErrorKind::Conflict, "the layout of {} has no place for {} of {}", target.title,
                 leaf_name(role.name.text), family.title);
        }
    }
    return rows;
}

std::vector<Edit> rules_to_convert(const Model& model, const ModelLayout& target, std::span<const std::int64_t> layers)
{
    RuleWriter rules(model);
    const std::vector<const Row*> held = rows_held(model);
    std::vector<const Row*> written = rows_to_write(model, target);
    for (const Row* row : held) {
        rules.take_apart(*row);
    }
    if (model.is_tied() && any_holds(held, head_role)) {
        rules.add(Kind::Tie, "~{}=~{}", head_role, embedding_role);
    }
    if (model.is_tied() && any_holds(written, head_role)) {
        rules.add(Kind::Copy, "~{}=~{}", embedding_role, head_role);
    }
    if (!layers.empty()) {
        std::ranges::move(rules_to_keep_layers(R"(^~.*\.)", count_in(model.numbers, layers_key).value(), layers),
                          std::back_inserter(rules.edits));
    }
    for (const Role& role : model.family.value().roles) {
        const bool in_pairs = std::ranges::count(model.weights.layout.interleaved, role.id) > 0;
        if (in_pairs != (std::ranges::count(target.interleaved, role.id) > 0)) {
            rules.reorder(role.id, !in_pairs);
        }
    }
    // Rules that leave fewer tensors come first.
    std::ranges::stable_partition(written, [&](const Row* row) {
        return model.role(row->roles.front()).name.has(expert_hole) && !row->name.has(expert_hole);
    });
    for (const Row* row : written) {
        rules.put_together(*row);
    }
    return std::move(rules.edits);
}

std::vector<Edit> rules_to_tidy(const Model& model)
{
    RuleWriter rules(model);
    const std::vector<const Row*> held = rows_held(model);
    if (model.is_tied() && any_holds(held, head_role) && any_holds(held, embedding_role)) {
        rules.add(Kind::Tie, "{}={}", model.role(head_role).name.text, model.role(embedding_role).name.text);
    }
    for (const Row* row : held) {
        if (!row->is_written) {
            rules.take_apart(*row);
            for (const std::string& id : row->roles) {
                rules.put_together({.name = model.role(id).name, .roles = {id}});
            }
        }
    }
    return std::move(rules.edits);
}

} // namespace shardscope::families
