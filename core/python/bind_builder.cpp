#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/python/requests.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::python {
namespace {

using namespace nb::literals;

using Axes = std::vector<std::vector<std::string>>;
/// The offset and shape of a box that this process holds, and its elements.
using Parts = std::vector<std::tuple<Shape, Shape, std::variant<ConstMemory, FetchedBytes>>>;

ContainerKind parse_container(std::string_view name)
{
    return container_kind_named(name).value();
}

ByteSourcePtr bytes_of_part(const std::variant<ConstMemory, FetchedBytes>& elements)
{
    const auto* memory = std::get_if<ConstMemory>(&elements);
    return memory != nullptr ? borrowed_bytes("<memory>", std::as_bytes(std::span(memory->data(), memory->size())))
                             : std::get<FetchedBytes>(elements).bytes;
}

/// Builds a checkpoint of which this process may hold only some shards, or none.
class Builder {
public:
    Builder(const std::vector<std::pair<std::string, int>>& axes, const std::string& location)
        : builder_("memory", location)
    {
        std::vector<MeshAxis> mesh;
        mesh.reserve(axes.size());
        for (const auto& [name, size] : axes) {
            mesh.push_back({name, size});
        }
        builder_.checkpoint().mesh = mesh.empty() ? Mesh() : Mesh(std::move(mesh));
    }

    /// The box that a rule gives a rank, or nothing if the rule does not fit.
    std::optional<std::pair<Shape, Shape>> box_by_rule(const Axes& axes, std::string_view cut, const Shape& shape,
                                                       int rank)
    {
        const Layout layout = rule(axes, cut);
        if (layout_fault(layout, mesh(), shape)) {
            return std::nullopt;
        }
        const Box box = boxes_of_rank(layout, mesh(), shape, rank).at(0);
        return std::pair(box.offset, box.shape);
    }

    void tensor(std::string path, std::string_view dtype, Shape shape, const Axes& axes, std::string_view cut,
                const std::vector<std::tuple<int, Shape, Shape>>& listed, std::optional<int> rank,
                std::optional<std::string> tied_to, bool is_numpy, const std::string& key_impl, Parts parts)
    {
        Layout layout = rule(axes, cut);
        for (const auto& [holder, offset, size] : listed) {
            layout.listed.push_back({holder, {offset, size}});
        }
        Leaf leaf{.path = std::move(path),
                  .layout = pool_.intern(std::move(layout)),
                  .rank = rank,
                  .tied_to = std::move(tied_to)};
        with_context(quoted_name(leaf), [&] {
            leaf.type = TensorType{parse_dtype(dtype), std::move(shape)};
            validate(*leaf.type);
            if (const auto fault = layout_fault(*leaf.layout, mesh(), leaf.type->shape)) {
                fail(ErrorKind::Usage, "the processes' shards do not make a whole tensor: {}", *fault);
            }
        });
        if (is_numpy) {
            leaf.hints[torch::hint::type] = "ndarray";
        }
        if (!key_impl.empty()) {
            leaf.hints["orbax.random_key_impl"] = key_impl;
        }
        auto locate = [mesh = mesh(), layout = leaf.layout, shape = leaf.type->shape,
                       parts = std::make_shared<const Parts>(std::move(parts))] {
            return stored_in_parts(distinct_shards(*layout, mesh, shape), parts);
        };
        builder_.add(std::move(leaf), std::move(locate));
    }

    void value(std::string path, nb::handle object, std::optional<int> rank)
    {
        Leaf leaf{.path = std::move(path), .kind = LeafKind::Value, .rank = rank};
        leaf.value = with_context(quoted_name(leaf), [&] { return to_value(object); });
        builder_.add(std::move(leaf));
    }

    void empty(std::string path, std::string_view container, std::optional<int> rank)
    {
        builder_.add({.path = std::move(path),
                      .kind = LeafKind::Value,
                      .rank = rank,
                      .value = EmptyContainer{parse_container(container)}});
    }

    void placeholder(std::string path, std::optional<int> rank)
    {
        builder_.add({.path = std::move(path), .kind = LeafKind::Placeholder, .rank = rank});
    }

    void root(std::optional<std::string_view> container)
    {
        builder_.checkpoint().root = container ? std::optional(NodeInfo{parse_container(*container)}) : std::nullopt;
    }

    void container(const std::string& path, std::string_view kind)
    {
        builder_.checkpoint().nodes[path].container = parse_container(kind);
    }

    void key(const std::string& path, nb::handle key) { builder_.checkpoint().nodes[path].key = to_value(key); }

    void metadata(const std::string& key, nb::handle value)
    {
        builder_.checkpoint().metadata.emplace_back(key, to_value(value));
    }

    OpenSource build() { return {std::exchange(builder_, SourceBuilder({}, {})).build()}; }

private:
    const Mesh& mesh() { return builder_.checkpoint().mesh; }

    static Layout rule(const Axes& axes, std::string_view cut)
    {
        return *layout_over(axes, cut_rule_named(cut).value());
    }

    static StoredTensor stored_in_parts(const std::vector<Shard>& shards, std::shared_ptr<const Parts> parts)
    {
        std::vector<Box> boxes(shards.size());
        std::ranges::transform(shards, boxes.begin(), &Shard::box);
        return {boxes, [boxes, parts = std::move(parts)](std::size_t i) {
                    for (const auto& [offset, shape, elements] : *parts) {
                        if (boxes[i] == Box{offset, shape}) {
                            return Chunk{bytes_of_part(elements)};
                        }
                    }
                    fail(ErrorKind::Usage,
                         "{} is on another process; save from several processes with no recipe, and convert afterwards",
                         describe(boxes[i]));
                }};
    }

    SourceBuilder builder_;
    LayoutPool pool_;
};

} // namespace

void bind_builder(nb::module_& module)
{
    nb::class_<Builder>(module, "Builder")
        .def(nb::init<const std::vector<std::pair<std::string, int>>&, std::string>(), "mesh"_a, "location"_a)
        .def("box_by_rule", &Builder::box_by_rule, "axes"_a, "cut"_a, "shape"_a, "rank"_a)
        .def("tensor", &Builder::tensor, "path"_a, "dtype"_a, "shape"_a, "axes"_a, "cut"_a, "listed"_a, "rank"_a.none(),
             "tied_to"_a.none(), "is_numpy"_a, "key_impl"_a, "parts"_a)
        .def("value", &Builder::value, "path"_a, "value"_a.none(), "rank"_a.none())
        .def("empty", &Builder::empty, "path"_a, "container"_a, "rank"_a.none())
        .def("placeholder", &Builder::placeholder, "path"_a, "rank"_a.none())
        .def("root", &Builder::root, "container"_a.none())
        .def("container", &Builder::container, "path"_a, "kind"_a)
        .def("key", &Builder::key, "path"_a, "key"_a.none())
        .def("metadata", &Builder::metadata, "key"_a, "value"_a)
        .def("build", &Builder::build);
}

} // namespace shardscope::python
