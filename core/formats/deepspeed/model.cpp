#include "core/formats/deepspeed/model.hpp"

#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"

#include <set>

namespace shardscope::deepspeed {
namespace {

using pickle::Kind;
using pickle::Node;

using Fragments = std::map<std::string, std::pair<Placement, FlatBuffer>, std::less<>>;

std::optional<std::int64_t> step_in(const torch::SavedFile& file)
{
    const auto step = file.root().find("global_steps");
    return step && step->is(Kind::Int) ? std::optional(step->integer()) : std::nullopt;
}

void read_fragments(Fragments& frozen, torch::SavedFile& file, std::size_t rank, const EvenCuts& cuts)
{
    for (const auto& [name, node] : named_entries(find_set(file.root(), "frozen_param_fragments"))) {
        const auto found = frozen.find(name);
        if (found == frozen.end()) {
            fail(ErrorKind::Corrupt, "it has a part of the frozen parameter '{}', whose shape is not recorded", name);
        }
        auto& [placement, buffer] = found->second;
        auto partition = partition_in(file, node);
        if (partition && partition->length == cuts.run_length(placement.shape) && buffer.size() == rank &&
            (rank == 0 || partition->dtype == buffer.front().dtype)) {
            buffer.push_back(*std::move(partition));
        }
    }
    for (const auto& [name, parts] : frozen) {
        if (parts.second.size() != rank + 1) {
            fail(ErrorKind::Corrupt, "it does not hold its {} elements of the frozen parameter '{}'",
                 cuts.run_length(parts.first.shape), name);
        }
    }
}

class ModelLister {
public:
    ModelLister(SourceBuilder& builder, PieceJoiner& joiner, SavedTree& tree, Weights weights, int stage)
        : builder_(builder), joiner_(joiner), tree_(tree), weights_(std::move(weights)), stage_(stage)
    {
    }

    void list(Node root, const Tag& tag)
    {
        read_names(root);
        const auto& nodes = tree_.checkpoint().nodes;
        if (const auto info = nodes.find(module_path_); info != nodes.end()) {
            builder_.checkpoint().nodes[model_path_] = info->second;
        }
        for (const auto& [name, node] :
             named_entries(tag.is_pipeline ? std::nullopt : std::optional(entry(root, module_path_)))) {
            add_entry(name);
        }
        for (const ModulePart& part : tag.parts) {
            with_context(part.saved.file->name(), [&] { add_part(part); });
        }
        for (const auto& [layer, why] : tag.lost_layers) {
            builder_.add(damaged({.path = child_path(&model_path_, std::to_string(layer))}, why));
        }
        // A module may leave parameters out of its state_dict, or rename them there.
        for (const auto& [name, weight] : weights_) {
            if (!listed_.contains(name)) {
                add_weight(name, weight);
            }
        }
    }

private:
    void read_names(Node root)
    {
        if (const auto buffers = find_set(root, "buffer_names")) {
            for (const Node name : buffers->items()) {
                buffers_.insert(name.text());
            }
        }
        const auto shared = find_set(root, "shared_params");
        if (shared && shared->is(Kind::List)) {
            for (const Node pair : shared->items()) {
                originals_.emplace(pair.items()[0].text(), pair.items()[1].text());
            }
            return;
        }
        for (const auto& [alias, original] : named_entries(shared)) {
            originals_.emplace(alias, original.text());
        }
    }

    /// The name of the parameter that `name` is another name for, or else `name`.
    [[nodiscard]] std::string original_of(std::string_view name, const Leaf* saved) const
    {
        if (weights_.contains(name)) {
            return std::string(name);
        }
        if (const auto found = originals_.find(name); found != originals_.end()) {
            return std::string(found->second);
        }
        const bool is_tied = saved != nullptr && saved->tied_to && saved->tied_to->starts_with(module_path_ + "/");
        return is_tied ? keys_of(*saved->tied_to).back() : std::string(name);
    }

    /// In stage 3 the state_dict has a stand-in of at most one element for each parameter.
    [[nodiscard]] bool is_stand_in(std::string_view name, const Leaf* saved) const
    {
        return stage_ == 3 && saved != nullptr && saved->type && element_count(saved->type->shape) <= 1 &&
               !buffers_.contains(name) && !name.ends_with("_extra_state");
    }

    void add_entry(std::string_view name)
    {
        const std::string from = child_path(&module_path_, name);
        const Leaf* saved = tree_.leaf(from);
        const std::string original = original_of(name, saved);
        if (const auto weight = weights_.find(original); weight != weights_.end()) {
            add_weight(name, weight->second);
        } else if (!is_stand_in(name, saved)) {
            tree_.copy(builder_, from, child_path(&model_path_, name));
        } else if (tree_.leaf(child_path(&module_path_, original)) != nullptr) {
            builder_.add(damaged({.path = child_path(&model_path_, name)},
                                 say(Cause::Unsupported,
                                     "DeepSpeed saved no values for this parameter, as old versions do for a frozen or "
                                     "shared one; skip it, and take it from the original model")));
        }
        // Otherwise it is another name for a parameter that exclude_frozen_parameters left out.
    }

    void add_part(const ModulePart& part)
    {
        for (const auto& [key, node] : named_entries(part.saved.file->root())) {
            const std::string name = part.prefix + std::string(key);
            if (const auto weight = weights_.find(name); weight != weights_.end()) {
                add_weight(weight->first, weight->second);
            } else {
                part.saved.tree->copy(builder_, escape_key(key), child_path(&model_path_, name));
            }
        }
    }

    void add_weight(std::string_view name, const Weight& weight)
    {
        Leaf leaf{.path = child_path(&model_path_, name)};
        if (const auto [first, is_new] = first_paths_.try_emplace(&weight, leaf.path); !is_new) {
            leaf.tied_to = first->second;
        }
        listed_.insert(name);
        add_placed(joiner_, std::move(leaf), weight.placement, weight.buffer);
    }

    const std::string module_path_ = "module";
    const std::string model_path_ = "model";
    SourceBuilder& builder_;
    PieceJoiner& joiner_;
    SavedTree& tree_;
    Weights weights_;
    int stage_;
    std::set<std::string_view> buffers_;
    std::map<std::string_view, std::string_view> originals_;
    std::set<std::string_view> listed_;
    std::map<const Weight*, std::string> first_paths_;
};

} // namespace

Weights read_frozen(const FileSet& set, StateFiles& files, torch::SavedFile& first, int ranks)
{
    EvenCuts cuts(ranks);
    Fragments frozen;
    with_context(first.name(), [&] {
        for (const auto& [name, shape] : named_entries(find_set(first.root(), "frozen_param_shapes"))) {
            frozen[std::string(name)].first = cuts.place(shape_in(shape), 0);
        }
        read_fragments(frozen, first, 0, cuts);
    });
    for (int rank = 1; rank < ranks; ++rank) {
        const auto file = files.open(set.model_file(rank, true));
        with_context(file->name(), [&] {
            if (step_in(*file) != step_in(first)) {
                fail(ErrorKind::Corrupt, "it is of step {}, but rank 0's file of step {}; copy one whole save",
                     step_in(*file).value_or(0), step_in(first).value_or(0));
            }
            read_fragments(frozen, *file, rank, cuts);
        });
    }
    Weights weights;
    for (auto& [name, parts] : frozen) {
        weights.emplace(name, Weight{parts.first, std::make_shared<const FlatBuffer>(std::move(parts.second))});
    }
    return weights;
}

void add_model(SourceBuilder& builder, PieceJoiner& joiner, const Tag& tag)
{
    Weights weights;
    for (const Stage& stage : tag.stages) {
        weights.insert(stage.weights.begin(), stage.weights.end());
    }
    const Stage& first = tag.stages.front();
    with_context(first.model.file->name(), [&] {
        ModelLister(builder, joiner, *first.model.tree, std::move(weights), first.scheme.stage)
            .list(first.model.file->root(), tag);
    });
}

} // namespace shardscope::deepspeed
