#include "core/families/summary.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/model/damage.hpp"
#include "core/python/requests.hpp"
#include "core/view/tree/outline.hpp"

namespace shardscope::python {
namespace {

using namespace nb::literals;

void bind_leaf(nb::module_& module)
{
    nb::class_<Leaf>(module, "Leaf")
        .def_ro("path", &Leaf::path)
        .def_ro("rank", &Leaf::rank)
        .def_ro("tied_to", &Leaf::tied_to)
        .def_prop_ro("kind", [](const Leaf& leaf) { return name_of(leaf.kind); })
        .def_prop_ro("dtype", [](const Leaf& leaf) { return leaf.type ? name_of(leaf.type->dtype) : ""; })
        .def_prop_ro("shape", [](const Leaf& leaf) { return leaf.type ? leaf.type->shape : Shape{}; })
        .def_prop_ro("size_bytes", &Leaf::size_bytes)
        .def_prop_ro("value", [](const Leaf& leaf) { return to_python(leaf.value); })
        .def_prop_ro("value_text", [](const Leaf& leaf) { return describe(leaf.value); })
        .def_prop_ro("opaque_type", [](const Leaf& leaf) { return to_text(leaf.opaque_type); })
        .def_prop_ro("is_numpy",
                     [](const Leaf& leaf) {
                         const auto type = leaf.hints.find(torch::hint::type);
                         return type != leaf.hints.end() && type->second == "ndarray";
                     })
        .def_prop_ro("is_unsupported", is_unsupported)
        .def_prop_ro("damage", [](const Leaf& leaf) { return to_sentence(damage_of(leaf)); })
        .def_prop_ro("layout",
                     [](const Leaf& leaf) { return leaf.type && leaf.damage.empty() ? describe_layout(leaf) : ""; });

    nb::class_<NodeInfo>(module, "Node")
        .def_prop_ro("container", [](const NodeInfo& node) { return name_of(node.container); })
        .def_prop_ro("has_key", [](const NodeInfo& node) { return node.key.has_value(); })
        .def_prop_ro("key", [](const NodeInfo& node) { return to_python(node.key.value_or(Value{})); });
}

void bind_checkpoint(nb::module_& module)
{
    nb::class_<Checkpoint>(module, "Checkpoint")
        .def_ro("format", &Checkpoint::format)
        .def_ro("leaves", &Checkpoint::leaves)
        .def_ro("root", &Checkpoint::root)
        .def_prop_ro("location", [](const Checkpoint& checkpoint) { return to_text(checkpoint.location); })
        .def_prop_ro("mesh", [](const Checkpoint& checkpoint) { return describe(checkpoint.mesh); })
        .def_prop_ro("ranks", [](const Checkpoint& checkpoint) { return checkpoint.mesh.ranks(); })
        .def_prop_ro("notes", [](const Checkpoint& checkpoint) { return to_sentences(notices_of(checkpoint)); })
        .def_prop_ro(
            "risks",
            [](const Checkpoint& checkpoint) { return to_sentences(notices_of(checkpoint), Notice::Level::Warning); })
        .def_prop_ro("metadata",
                     [](const Checkpoint& checkpoint) {
                         nb::dict metadata;
                         for (const auto& [key, value] : checkpoint.metadata) {
                             metadata[to_text(key)] = to_python(value);
                         }
                         return nb::typed<nb::dict, nb::str, nb::any>(metadata);
                     })
        .def(
            "node",
            [](const Checkpoint& checkpoint, std::string_view path) {
                const auto found = checkpoint.nodes.find(path);
                return found == checkpoint.nodes.end() ? std::nullopt : std::optional(found->second);
            },
            "path"_a)
        .def("model_json",
             [](const Checkpoint& checkpoint) {
                 const auto model = families::summarize_model(checkpoint);
                 return model ? model->json : "null";
             })
        .def("suggest", suggest_paths, "path"_a)
        .def(
            "shards",
            [](const Checkpoint& checkpoint, std::size_t leaf) {
                std::vector<std::tuple<int, Shape, Shape>> shards;
                if (const Leaf& found = checkpoint.leaves.at(leaf); found.type && found.damage.empty()) {
                    for (const Shard& shard : shards_of(found, checkpoint.mesh)) {
                        shards.emplace_back(shard.rank, shard.box.offset, shard.box.shape);
                    }
                }
                return shards;
            },
            "leaf"_a);
}

} // namespace

void bind_sources(nb::module_& module)
{
    bind_leaf(module);
    bind_checkpoint(module);
    nb::class_<OpenSource>(module, "Source")
        .def_prop_ro("checkpoint",
                     [](const OpenSource& open) -> const Checkpoint& { return open.source->checkpoint(); })
        .def(
            "load",
            [](const OpenSource& open, const Requests& requests, const Work& work) {
                const auto loads = load_requests(requests);
                run_interruptibly(work, [&](const WorkOptions& options) { load_boxes(*open.source, loads, options); });
            },
            "requests"_a.noconvert(), "work"_a)
        .def(
            "map",
            [](const OpenSource& open, std::size_t leaf, const Shape& offset, const Shape& shape) {
                return mapped_memory([&] {
                    const nb::gil_scoped_release released;
                    return map_box(*open.source, leaf, {offset, shape});
                }());
            },
            "leaf"_a, "offset"_a, "shape"_a);
}

} // namespace shardscope::python
