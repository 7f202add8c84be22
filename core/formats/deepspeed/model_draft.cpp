#include "core/formats/deepspeed/model.hpp"
#include "core/formats/deepspeed/rewrite.hpp"
#include "core/model/path.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace shardscope::deepspeed {
namespace {

/// Leaves of the tree that DeepSpeed itself loads. All the others beside `model` and `optimizer` may be left out.
constexpr auto engine_keys = std::to_array<std::string_view>(
    {"lr_scheduler", "data_sampler", "random_ltd", "sparse_tensor_module_names", "csr_tensor_module_names",
     "skipped_steps", "global_steps", "global_samples", "ds_config"});

class ModelDrafter {
public:
    ModelDrafter(const Rewrite& rewrite, int rank)
        : rewrite_(rewrite), cuts_(rewrite.partitioning()), rank_(rank), file_(*rewrite.saved().model.tree)
    {
        for (const auto& [name, weight] : rewrite.saved().weights) {
            partitioned_.insert(rewrite.first_path_of(weight_path(name)));
        }
    }

    FileDraft run() &&
    {
        for (const Leaf& saved : rewrite_.saved().model.tree->checkpoint().leaves) {
            add(saved);
        }
        return std::move(file_);
    }

private:
    void add(const Leaf& saved)
    {
        const std::vector<std::string> keys = keys_of(saved.path);
        const std::string& top = keys.front();
        const std::string below = saved.path.substr(std::min(saved.path.size(), saved.path.find('/')));
        const bool is_named = keys.size() > 1;
        if (top == "module" && is_named) {
            add_to_module(saved, "model" + below);
        } else if (top == "frozen_param_fragments" && is_named) {
            add_frozen(saved, "model" + below);
        } else if (top == "frozen_param_shapes" && is_named) {
            if (const std::string path = child_path(&top, keys[1]); done_.insert(path).second) {
                add_shape(path, rewrite_.leaf(weight_path(keys[1])).type->shape);
            }
        } else if (top == "param_shapes") {
            if (done_.insert(top).second) {
                add_param_shapes();
            }
        } else if (top == "shared_params" && rank_ > 0) {
            if (done_.insert(top).second) {
                file_.begin(top, {}, true); // Only rank 0 lists them.
            }
        } else if (top == "dp_world_size") {
            file_.add_value(top, std::int64_t{cuts_.ranks});
        } else if (const auto key = key_in_tree(saved); !key) {
            file_.keep(saved);
        } else if (rewrite_.find(*key + below) != nullptr || std::ranges::count(engine_keys, top) > 0) {
            rewrite_.copy(file_, *key + below, saved);
        }
    }

    /// In stage 3 the module has only a stand-in for each parameter.
    void add_to_module(const Leaf& saved, const std::string& path)
    {
        const bool is_partitioned =
            rewrite_.find(path) == nullptr || partitioned_.contains(rewrite_.first_path_of(path));
        if (cuts_.stage == 3 && saved.type && element_count(saved.type->shape) <= 1 && is_partitioned) {
            file_.add_tensor(saved.path, *saved.type);
        } else {
            rewrite_.copy(file_, path, saved);
        }
    }

    void add_frozen(const Leaf& saved, const std::string& path)
    {
        if (cuts_.stage < 3) {
            rewrite_.copy(file_, path, saved);
            return;
        }
        const TensorType& type = *rewrite_.leaf(path).type;
        file_.add_tensor(saved.path, {type.dtype, {even_run_length(type.shape, cuts_.ranks)}});
        file_.feed(rewrite_.position_of(path), cuts_.run_of({}, {.shape = type.shape}, rank_));
    }

    void add_shape(const std::string& path, const Shape& shape)
    {
        file_.add_integers(path, {ContainerKind::Tuple, "torch.Size"}, shape);
    }

    void add_param_shapes()
    {
        file_.begin("param_shapes", {ContainerKind::List}, cuts_.groups.empty());
        for (std::size_t i = 0; i < cuts_.groups.size(); ++i) {
            const std::string path = fmt::format("param_shapes/{}", i);
            file_.begin(path, {ContainerKind::OrderedDict}, cuts_.groups[i].parameters.empty());
            for (const NewParameter& parameter : cuts_.groups[i].parameters) {
                add_shape(child_path(&path, parameter.name), parameter.shape);
            }
        }
    }

    const Rewrite& rewrite_;
    const Partitioning& cuts_;
    int rank_;
    FileDraft file_;
    /// For each parameter that is stored in partitions, the first of its paths in the tree.
    std::set<std::string> partitioned_;
    /// The branches that have been made anew.
    std::set<std::string> done_;
};

} // namespace

FileDraft draft_model_file(const Rewrite& rewrite, int rank)
{
    return ModelDrafter(rewrite, rank).run();
}

} // namespace shardscope::deepspeed
