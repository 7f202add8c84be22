#include "core/families/model.hpp"

#include "core/families/settings.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace shardscope::families {

namespace {

/// For each dimension, the sizes that add up to it.
using Terms = std::vector<std::vector<std::string>>;

bool has_roles(const Family& family, const Row& row)
{
    return std::ranges::all_of(row.roles, [&](const std::string& id) { return family.role(id) != nullptr; });
}

Terms terms_of(const Model& model, const Row& row)
{
    Terms terms;
    for (const char* axis : model.leading_axes(row)) {
        terms.push_back({axis});
    }
    if (row.join == Row::Join::Stacked) {
        terms.push_back({std::to_string(row.roles.size())});
    }
    const std::size_t first = terms.size();
    for (const std::string& size : model.role(row.roles.front()).shape) {
        terms.push_back({size});
    }
    for (std::size_t i = 1; row.join != Row::Join::Stacked && i < row.roles.size(); ++i) {
        terms[first].push_back(model.role(row.roles[i]).shape.front());
    }
    return terms;
}

/// The one whose roles are most nearly those that are there. What differs is for require_whole to name.
const Family* family_by_roles(const Weights& weights, std::span<const Family> more)
{
    std::set<std::string> present{head_role};
    for (const Weight& tensor : weights.tensors) {
        if (tensor.row) {
            present.insert(weights.layout.rows[*tensor.row].roles.begin(),
                           weights.layout.rows[*tensor.row].roles.end());
        }
    }
    const Family* best = nullptr;
    std::ptrdiff_t least = 0;
    for (const std::span<const Family> known : {more, built_in_families()}) {
        for (const Family& family : known) {
            const auto shared =
                std::ranges::count_if(family.roles, [&](const Role& role) { return present.contains(role.id); });
            const std::ptrdiff_t apart = std::ssize(family.roles) + std::ssize(present) - 2 * shared;
            if (!family.needs_config && (best == nullptr || apart < least)) {
                best = &family;
                least = apart;
            }
        }
    }
    return best;
}

void take_settings(Model& model, const Settings& settings)
{
    if (model.config.json.is_null()) {
        Json all = settings.implied;
        all.update(settings.recorded);
        model.numbers = numbers_of(all, nullptr);
        model.origin = settings.owner;
        model.notices = settings.notices;
        return;
    }
    for (const auto& [key, value] : settings.recorded.items()) {
        if (const Json own = model.numbers.value(key, Json()); own != value && !value.is_null()) {
            fail(ErrorKind::Conflict, "{} is {} in {}, but {} in {}; give the right config with {}", key, own.dump(),
                 model.origin, value.dump(), settings.owner, remedy("config"));
        }
    }
}

/// Fills in the numbers that shapes and names show, and holds the others against those.
class ShapeReader {
public:
    explicit ShapeReader(Model& model) : model_(model), rows_(model.weights.layout.rows) {}

    void run(bool is_partial)
    {
        std::map<const char*, std::int64_t> counted;
        for (const Weight& tensor : model_.weights.tensors) {
            if (!tensor.row || !tensor.leaf->type) {
                continue;
            }
            const NameForm& name = rows_[*tensor.row].name;
            if (name.has(layer_hole)) {
                counted[layers_key] = std::max(counted[layers_key], tensor.numbers.layer + 1);
            }
            if (name.has(expert_hole)) {
                counted[experts_key] = std::max(counted[experts_key], tensor.numbers.expert + 1);
            }
            if (const auto [known, is_new] = shapes_.try_emplace(*tensor.row, tensor.leaf->type->shape);
                is_new || known->second != tensor.leaf->type->shape) {
                read(tensor, rows_[*tensor.row]);
            }
        }
        for (const auto& [key, count] : counted) {
            const std::int64_t said = count_in(model_.numbers, key).value_or(count);
            if (count > said || (count < said && !is_partial)) {
                fail(ErrorKind::Conflict, "{} is {} in {}, but the names of the tensors count {}; give the right {}",
                     key, said, origin(), count, remedy("config"));
            }
            model_.numbers[key] = said;
        }
    }

private:
    [[nodiscard]] Message origin() const
    {
        return model_.origin.empty() ? Message("the other tensors") : model_.origin;
    }

    void read(const Weight& tensor, const Row& row)
    {
        const Terms terms = terms_of(model_, row);
        const Shape& shape = tensor.leaf->type->shape;
        if (terms.size() != shape.size()) {
            fail(ErrorKind::Conflict, "{} is {}, but in {} it has {}", named(*tensor.leaf), describe(shape),
                 model_.weights.layout.title, count_of(terms.size(), "dimension"));
        }
        for (std::size_t d = 0; d < shape.size(); ++d) {
            const bool is_padded = row.is_padded && d == model_.leading_axes(row).size();
            const std::string& first = terms[d].front();
            if (!size_in(model_.numbers, first) && first.find('*') == std::string::npos && !is_padded &&
                std::ranges::count(terms[d], first) == std::ssize(terms[d])) {
                model_.numbers[first] = shape[d] / std::ssize(terms[d]);
                shown_by_.emplace(first, tensor.leaf);
            }
            std::int64_t wanted = 0;
            bool is_known = true;
            for (const std::string& term : terms[d]) {
                const auto size = size_in(model_.numbers, term);
                wanted += size.value_or(0);
                is_known = is_known && size;
            }
            if (is_known && (is_padded ? shape[d] < wanted : shape[d] != wanted)) {
                if (const auto other = shown_by_.find(first); other != shown_by_.end()) {
                    fail(ErrorKind::Conflict, "{} is {}, but by {} the model's {} is {}", named(*tensor.leaf),
                         describe(shape), named(*other->second), first, model_.numbers[first].dump());
                }
                fail(ErrorKind::Conflict, "{} is {}, but by {} its dimension {} is {} ({}); give the right {}",
                     named(*tensor.leaf), describe(shape), origin(), d, wanted, join(terms[d], " + "),
                     remedy("config"));
            }
        }
    }

    Model& model_;
    const std::vector<Row>& rows_;
    /// By row, a shape that has passed.
    std::map<std::size_t, Shape> shapes_;
    /// The tensor that has given each number that nothing records.
    std::map<std::string, const Leaf*> shown_by_;
};

bool holds_role(const Weights& weights, std::string_view id)
{
    return std::ranges::any_of(weights.tensors, [&](const Weight& tensor) {
        return tensor.row && weights.layout.rows[*tensor.row].roles.front() == id;
    });
}

/// The first tensor of `row` that is not among `found`.
std::optional<std::string> first_missing(const Model& model, const Row& row,
                                         const std::set<std::pair<std::int64_t, std::int64_t>>& found)
{
    const auto count = [&](std::string_view hole, const char* key) {
        return row.name.has(hole) ? count_in(model.numbers, key).value_or(1) : 1;
    };
    const std::int64_t experts = count(expert_hole, experts_key);
    for (std::int64_t layer = 0; layer < count(layer_hole, layers_key); ++layer) {
        for (std::int64_t expert = 0; expert < experts; ++expert) {
            if (!found.contains({layer, expert})) {
                return row.name.with(std::to_string(layer), std::to_string(expert));
            }
        }
    }
    return std::nullopt;
}

} // namespace

const Role& Model::role(const std::string& id) const
{
    const Role* const found = family ? family->role(id) : nullptr;
    if (found == nullptr) {
        fail(ErrorKind::Usage, "the model's family has no role '{}'", id);
    }
    return *found;
}

std::vector<const char*> Model::leading_axes(const Row& row) const
{
    std::vector<const char*> axes;
    for (const auto& [hole, key] : {std::pair(layer_hole, layers_key), std::pair(expert_hole, experts_key)}) {
        if (role(row.roles.front()).name.has(hole) && !row.name.has(hole)) {
            axes.push_back(key);
        }
    }
    return axes;
}

std::optional<Shape> Model::shape_of(const Role& of) const
{
    Shape shape;
    for (const std::string& product : of.shape) {
        const auto size = size_in(numbers, product);
        if (!size) {
            return std::nullopt;
        }
        shape.push_back(*size);
    }
    return shape;
}

std::optional<Model> recognise(const Checkpoint& tree, const Checkpoint& source, const ModelHints& hints)
{
    const ConfigFile config = find_config(source, hints.config);
    const Family* family = family_of(config.json, hints.families);
    auto weights = find_weights(tree, config, family, hints.from);
    if (!weights) {
        return std::nullopt;
    }
    for (const Weight& tensor : weights->tensors) {
        if (tensor.leaf->rank) {
            fail(ErrorKind::Conflict,
                 "{} is one rank's own; if the model was cut for tensor parallelism, join it with {}",
                 named(*tensor.leaf), remedy("merge", "llama"));
        }
    }
    Model model{.weights = *std::move(weights), .numbers = Json::object(), .config = config};
    const ModelLayout& layout = model.weights.layout;
    if (config.json.is_object()) {
        model.numbers = numbers_of(config.json, family);
        model.origin = as_message(config.file);
    } else if (!layout.is_hugging_face()) {
        family = family_by_roles(model.weights, hints.families);
    }
    if (const auto settings = read_settings(source, layout)) {
        take_settings(model, *settings);
    }
    if (family == nullptr) {
        return model;
    }
    model.family = *family;
    for (Weight& tensor : model.weights.tensors) {
        if (tensor.row && !has_roles(*family, layout.rows[*tensor.row])) {
            tensor.row.reset();
        }
    }
    if (hints.is_resized && layout.is_hugging_face()) {
        model.numbers.erase(vocabulary_key);
    }
    // Quantised weights are packed into other shapes.
    if (model.numbers.value(quantisation_key, Json()).is_null() || !layout.is_hugging_face()) {
        ShapeReader(model).run(hints.is_partial);
    }
    model.numbers.emplace(tied_key, !holds_role(model.weights, head_role));
    return model;
}

void require_whole(const Model& model, const Checkpoint& source)
{
    const ModelLayout& layout = model.weights.layout;
    std::map<std::size_t, std::set<std::pair<std::int64_t, std::int64_t>>> found;
    std::map<std::string, const Weight*> holders;
    for (const Weight& tensor : model.weights.tensors) {
        if (!tensor.row) {
            fail(ErrorKind::Conflict,
                 "{} is no tensor of {} in the layout of {}, so it cannot be converted; if the model does without it, "
                 "leave it out with {}",
                 named(*tensor.leaf), model.family.value().title, layout.title,
                 remedy("skip", Pattern::literal(tensor.leaf->path)));
        }
        const bool is_new = found[*tensor.row].emplace(tensor.numbers.layer, tensor.numbers.expert).second;
        for (const std::string& id : layout.rows[*tensor.row].roles) {
            if (const Weight* first = holders.try_emplace(id, &tensor).first->second;
                first->row != tensor.row || !is_new) {
                fail(ErrorKind::Conflict, "{} and {} are two spellings of one kind of tensor; make them alike with {}",
                     named(*first->leaf), named(*tensor.leaf), option_name("rename"));
            }
        }
    }
    for (const Role& role : model.family.value().roles) {
        const auto holder = holders.find(role.id);
        std::optional<std::string> missing;
        if (holder != holders.end()) {
            const std::size_t row = holder->second->row.value();
            missing = first_missing(model, layout.rows[row], found[row]);
        } else if (role.id != head_role || !model.is_tied()) {
            const auto row = std::ranges::find_if(
                layout.rows, [&](const Row& each) { return std::ranges::count(each.roles, role.id) > 0; });
            missing = (row != layout.rows.end() ? row->name : role.name).with("0", "0");
        }
        if (missing) {
            fail(ErrorKind::Conflict, "{} lacks {}, which this {} model needs", file_name(source.location),
                 leaf_name(model.weights.prefix + *missing), model.family.value().title);
        }
    }
}

} // namespace shardscope::families
