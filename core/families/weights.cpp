#include "core/families/weights.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/pattern.hpp"
#include "core/model/step_contents.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

namespace shardscope::families {

namespace {

using Prefixes = std::set<std::string>;

/// The dict that holds `path`, with its slash.
std::string container_of(const std::string& path)
{
    return path.substr(0, path.rfind('/') + 1);
}

class Finder {
public:
    explicit Finder(const Checkpoint& tree) : tree_(tree)
    {
        static const Renamer unwrap(wrappers, R"(\1)");
        for (const Leaf& leaf : tree.leaves) {
            if (leaf.has_data()) {
                Weight& tensor = all_.emplace_back(Weight{&leaf, leaf.path});
                if (leaf.path.find("module.") != std::string::npos || leaf.path.find("_mod.") != std::string::npos) {
                    unwrap.apply(tensor.name);
                }
            }
        }
    }

    /// What comes before `name` in the paths that end with it.
    [[nodiscard]] Prefixes before(const std::string& name) const
    {
        Prefixes found;
        for (const Weight& tensor : all_) {
            if (!tensor.name.ends_with(name)) {
                continue;
            }
            std::string prefix = tensor.name.substr(0, tensor.name.size() - name.size());
            if ((prefix.empty() || prefix.ends_with('.') || prefix.ends_with('/')) && !is_trainers_own(prefix)) {
                found.insert(std::move(prefix));
            }
        }
        return found;
    }

    [[nodiscard]] Prefixes containers() const
    {
        Prefixes found;
        for (const Weight& tensor : all_) {
            if (!is_trainers_own(tensor.name)) {
                found.insert(container_of(tensor.name));
            }
        }
        return found;
    }

    /// A step says which of its members is the model.
    [[nodiscard]] std::optional<std::string> only(Prefixes found) const
    {
        if (found.size() > 1 && tree_.step) {
            Prefixes of_model = found;
            std::erase_if(of_model, [&](const std::string& prefix) { return tree_.step->member_with(prefix) != 0U; });
            found = of_model.empty() ? found : of_model;
        }
        if (found.size() > 1) {
            fail(ErrorKind::Conflict, "{} has weights under both '{}' and '{}'; choose the model with {}",
                 file_name(tree_.location), *found.begin(), *found.rbegin(), remedy("root"));
        }
        return found.empty() ? std::nullopt : std::optional(*found.begin());
    }

    /// A tensor in the model's dict that does not start with `prefix`, such as a value head.
    [[nodiscard]] const Weight* stray_beside(const std::string& prefix) const
    {
        const std::string container = container_of(prefix);
        const auto found = std::ranges::find_if(all_, [&](const Weight& tensor) {
            return !tensor.name.starts_with(prefix) && container_of(tensor.name) == container &&
                   !is_trainers_own(tensor.name);
        });
        return found != all_.end() ? &*found : nullptr;
    }

    [[nodiscard]] Weights under(const std::string& prefix, const ModelLayout& layout) const
    {
        Weights weights{layout, prefix};
        const Renamer ignored(layout.ignored.empty() ? "$^" : join(layout.ignored, "|"), "");
        for (const Weight& each : all_) {
            if (!each.name.starts_with(prefix)) {
                continue;
            }
            Weight tensor{each.leaf, each.name.substr(prefix.size())};
            for (std::size_t i = 0; !tensor.row && i < layout.rows.size(); ++i) {
                if (const auto numbers = layout.rows[i].name.match(tensor.name)) {
                    tensor.row = i;
                    tensor.numbers = *numbers;
                }
            }
            // At the top of a tree, other dicts lie beside the weights.
            if (std::string name = tensor.name;
                !tensor.row && (is_trainers_own(name.substr(0, name.find_first_of("./"))) || ignored.apply(name) ||
                                (prefix.empty() && name.find('/') != std::string::npos))) {
                continue;
            }
            weights.has_wrappers = weights.has_wrappers || each.name != each.leaf->path;
            weights.tensors.push_back(std::move(tensor));
        }
        return weights;
    }

private:
    const Checkpoint& tree_;
    std::vector<Weight> all_;
};

/// Layouts may share their names. Then the file of settings tells, or else the format.
auto fit_of(const Weights& weights, const Checkpoint& tree)
{
    const Location own = tree.location;
    const std::string& file = weights.layout.settings;
    const bool has_file = file.ends_with(".json") && is_file((is_folder(own) ? own : folder_of(own)) / file);
    const auto known = std::ranges::count_if(weights.tensors, [](const Weight& each) { return each.row.has_value(); });
    return std::tuple(known, has_file, weights.layout.format == tree.format);
}

std::optional<Weights> in_other_layout(const Finder& finder, const Checkpoint& tree,
                                       std::span<const ModelLayout> layouts)
{
    std::optional<Weights> best;
    for (const ModelLayout& layout : layouts) {
        Prefixes found;
        for (const Row& row : layout.rows) {
            if (row.roles.front() == embedding_role) {
                found.merge(finder.before(row.name.text));
            }
        }
        if (const auto prefix = finder.only(found)) {
            Weights weights = finder.under(*prefix, layout);
            // Other models have an embedding of that name too.
            const bool has_more = std::get<0>(fit_of(weights, tree)) > 1;
            if (has_more && (!best || fit_of(weights, tree) > fit_of(*best, tree))) {
                best = std::move(weights);
            }
        }
    }
    return best;
}

std::optional<Weights> with_hugging_face_names(const Finder& finder, bool is_vouched_for, const Family* family)
{
    const Role* const embedding = family != nullptr ? family->role(embedding_role) : nullptr;
    auto prefix = finder.only(finder.before(embedding != nullptr ? embedding->name.text : "model.embed_tokens.weight"));
    if (!prefix && !is_vouched_for) {
        return std::nullopt;
    }
    prefix = prefix ? prefix : finder.only(finder.before("lm_head.weight"));
    if (!prefix) {
        prefix = finder.only(finder.containers());
    } else if (is_vouched_for && family == nullptr && finder.stray_beside(*prefix) != nullptr) {
        prefix = container_of(*prefix); // The language model is one part of a larger one.
    }
    if (!prefix) {
        return std::nullopt;
    }
    return finder.under(*prefix, hugging_face_layout(family));
}

} // namespace

bool is_trainers_own(const std::string& path)
{
    static const RE2 keys(
        R"((?:^|[./])(?:optim(?:izer)?s?(?:_\w+)?|opt_state|(?:lr_)?schedulers?|rng_state\w*|train_state|dataloader)(?:[./%]|$))",
        RE2::Latin1);
    return RE2::PartialMatch(path, keys);
}

std::optional<Weights> find_weights(const Checkpoint& tree, const ConfigFile& config, const Family* family,
                                    const std::optional<ModelLayout>& from)
{
    const Finder finder(tree);
    const bool is_told_so = from && from->is_hugging_face();
    // transformers loads some families under other frameworks' names.
    const bool is_own_folder = !from && config.json.is_object() && family == nullptr && tree.format == "safetensors";
    std::optional<Weights> weights;
    if (!is_told_so && !is_own_folder) {
        weights = in_other_layout(finder, tree, from ? std::span(&*from, 1) : built_in_layouts());
    }
    if (!weights && (!from || is_told_so)) {
        weights = with_hugging_face_names(finder, is_told_so || config.json.is_object(), family);
    }
    if (const Weight* stray = weights ? finder.stray_beside(weights->prefix) : nullptr) {
        fail(ErrorKind::Conflict, "{} lies beside the model under '{}', and would be lost; leave it out with {}",
             named(*stray->leaf), weights->prefix, remedy("skip", Pattern::literal(stray->leaf->path)));
    }
    return weights;
}

} // namespace shardscope::families
