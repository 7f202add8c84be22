#include "core/formats/torch/sharded_tensors.hpp"

#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/text.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace shardscope::torch {
namespace {

using pickle::Kind;
using pickle::Node;

/// A class with slots pickles its attributes as the second of a pair.
Node attributes_in(Node state)
{
    return state.is(Kind::Tuple) ? state.items()[1] : state;
}

/// torch has renamed several attributes, by a leading underscore.
std::optional<Node> find_field(Node state, std::string_view name)
{
    const Node attributes = attributes_in(state);
    const auto found = attributes.find(name);
    const auto either = found ? found : attributes.find("_" + std::string(name));
    return either && !either->is(Kind::None) ? either : std::nullopt;
}

Node field_of(Node state, std::string_view name)
{
    const auto found = find_field(state, name);
    if (!found) {
        fail(ErrorKind::Unsupported, "its sharded tensor has no '{}', so it is of a form that is not supported", name);
    }
    return *found;
}

DenseTensor local_tensor(SavedFile& file, Node node)
{
    auto tensor = dense_tensor(file, node);
    if (!tensor) {
        fail(ErrorKind::Unsupported, "its shard is a {}, which is not supported", node.name());
    }
    return *std::move(tensor);
}

/// The size of one axis, which may be spelt as several factors.
std::int64_t axis_size(Node factors)
{
    const TensorType checked{DType::UInt8, factors.is(Kind::Int) ? Shape{factors.integer()} : factors.integers()};
    validate(checked);
    return element_count(checked.shape);
}

std::vector<MeshAxis> mesh_axes(Node mesh)
{
    Shape sizes;
    if (const auto layout = find_field(mesh.state(), "layout"); !layout) {
        sizes = field_of(mesh.state(), "mesh").arguments()[2].integers();
    } else if (const auto axes = find_field(layout->state(), "axes")) {
        for (const Node axis : axes->items()) {
            sizes.push_back(axis_size(field_of(axis.state(), "shape")));
        }
    } else {
        for (const Node factors : field_of(layout->state(), "shape").items()) {
            sizes.push_back(axis_size(factors));
        }
    }
    validate(TensorType{DType::UInt8, sizes});
    if (sizes.empty() || element_count(sizes) < 1 || element_count(sizes) > max_ranks) {
        fail(ErrorKind::Corrupt, "its mesh has the impossible shape {}", describe(sizes));
    }
    const auto names = find_field(mesh.state(), "mesh_dim_names");
    std::vector<MeshAxis> axes(sizes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
        axes[i] = {names    ? printable(names->items()[i].text())
                   : i == 0 ? "ranks"
                            : fmt::format("ranks{}", i),
                   static_cast<int>(sizes[i])};
    }
    return axes;
}

/// Gives the axes in the order in which they cut. FSDP over tensor parallelism is a _StridedShard, which cuts what the
/// later axes have left.
std::vector<std::pair<std::size_t, std::size_t>> cuts_of(pickle::Items placements, RankShards& shards)
{
    std::vector<std::pair<std::size_t, std::size_t>> cuts;
    std::vector<std::pair<std::size_t, std::size_t>> strided;
    Shape later_parts(shards.type.shape.size(), 1);
    for (std::size_t axis = shards.mesh.size(); axis-- > 0;) {
        const Node placement = placements[axis];
        const std::string_view name = placement.name().substr(placement.name().rfind('.') + 1);
        if (name == "Replicate") {
            continue;
        }
        if (name != "Shard" && name != "_StridedShard") {
            fail(ErrorKind::Unsupported, "its placement {} is not supported", name);
        }
        const std::int64_t saved = field_of(placement.state(), "dim").integer();
        const auto dimension = static_cast<std::size_t>(saved < 0 ? saved + std::ssize(later_parts) : saved);
        if (dimension >= later_parts.size()) {
            fail(ErrorKind::Corrupt, "it is cut on the dimension {}, which {} lacks", saved, describe(shards.type));
        }
        if (name == "Shard") {
            later_parts[dimension] *= shards.mesh[axis].size;
            cuts.emplace(cuts.begin(), axis, dimension);
        } else if (field_of(placement.state(), "split_factor").integer() == later_parts[dimension]) {
            strided.emplace(strided.begin(), axis, dimension);
        } else {
            fail(ErrorKind::Unsupported, "its strided shards do not follow from its mesh, which is not supported");
        }
    }
    shards.is_in_mesh_order = strided.empty();
    cuts.insert(cuts.end(), strided.begin(), strided.end());
    return cuts;
}

void read_dtensor(SavedFile& file, Node state, RankShards& shards)
{
    const Node spec = field_of(state, "spec").state();
    const Node mesh = field_of(spec, "mesh");
    shards.mesh = mesh_axes(mesh);
    shards.least_ranks = 1;
    for (const MeshAxis& axis : shards.mesh) {
        shards.least_ranks *= axis.size;
    }
    const auto cuts = cuts_of(field_of(spec, "placements").items(), shards);
    for (const auto& [axis, dimension] : cuts) {
        shards.rule.dimensions.resize(std::max(shards.rule.dimensions.size(), dimension + 1));
        shards.rule.dimensions[dimension].axes.push_back(shards.mesh[axis].name);
    }
    const auto saved_place = find_field(mesh.state(), "coordinate_on_dim");
    if (!saved_place) {
        return;
    }
    const Shape place = saved_place->integers();
    shards.position = 0;
    for (std::size_t axis = 0; axis < shards.mesh.size(); ++axis) {
        if (place.size() != shards.mesh.size() || place[axis] < 0 || place[axis] >= shards.mesh[axis].size) {
            fail(ErrorKind::Corrupt, "its place {} is not on its mesh", describe(place));
        }
        shards.position = *shards.position * shards.mesh[axis].size + static_cast<int>(place[axis]);
    }
    // As torch.chunk cuts, one axis after another.
    Box box = Box::whole(shards.type.shape);
    for (const auto& [axis, d] : cuts) {
        const std::int64_t each = (box.shape[d] + shards.mesh[axis].size - 1) / shards.mesh[axis].size;
        const std::int64_t before = std::min(box.shape[d], each * place[axis]);
        box.offset[d] += before;
        box.shape[d] = std::min(each, box.shape[d] - before);
    }
    shards.pieces.emplace_back(std::move(box), local_tensor(file, field_of(state, "local_tensor")));
}

void read_sharded_tensor(SavedFile& file, Node state, RankShards& shards)
{
    if (const auto world = find_field(state.items()[2].state(), "local_world_size")) {
        shards.least_ranks = world->integer();
    }
    for (const Node shard : state.items()[0].items()) {
        const Node place = field_of(shard.state(), "metadata").state();
        shards.pieces.emplace_back(
            Box{field_of(place, "shard_offsets").integers(), field_of(place, "shard_sizes").integers()},
            local_tensor(file, field_of(shard.state(), "tensor")));
    }
}

void require_pieces_fit(const RankShards& shards)
{
    for (const auto& [box, tensor] : shards.pieces) {
        const bool is_nothing = box.empty() && element_count(tensor.saved.type.shape) == 0;
        if (box.offset.size() != box.shape.size() || box.dimensions() != shards.type.shape.size() ||
            (!is_nothing && tensor.saved.type != TensorType{shards.type.dtype, box.shape})) {
            fail(ErrorKind::Corrupt, "it holds a shard of {}, where one of {} belongs in {}",
                 describe(tensor.saved.type), describe(box.shape), describe(shards.type));
        }
    }
}

} // namespace

std::optional<RankShards> rank_shards(SavedFile& file, Node node)
{
    if (!node.is(Kind::Object) || node.name() != "torch._tensor._rebuild_from_type_v2" ||
        !node.arguments()[1].name().starts_with("torch.distributed.")) {
        return std::nullopt;
    }
    const bool is_dtensor = node.arguments()[1].name().ends_with(".DTensor");
    if (!is_dtensor && !node.arguments()[1].name().ends_with(".ShardedTensor")) {
        return std::nullopt;
    }
    const pickle::Items whole = node.arguments()[2].items();
    const auto dtype = dtype_named(whole[1].name());
    if (!dtype) {
        return std::nullopt;
    }
    RankShards shards{is_dtensor ? "DTensor" : "ShardedTensor", {*dtype, whole[2].integers()}};
    validate(shards.type);
    try {
        (is_dtensor ? read_dtensor : read_sharded_tensor)(file, node.arguments()[3], shards);
        require_pieces_fit(shards);
    } catch (const Error& error) {
        shards.damage = say("{}: {}", file.name(), damage_from(error));
        shards.pieces.clear();
    }
    return shards;
}

std::string dtensor_form_of(Node node)
{
    constexpr std::size_t max_attribute_bytes = std::size_t{1} << 22U;
    const Node spec = field_of(node.arguments()[3], "spec");
    const Node mesh = field_of(spec.state(), "mesh");
    const std::string_view placement = field_of(spec.state(), "placements").items()[0].name();
    Json attributes = Json::array();
    const pickle::Items entries = mesh.state().entries();
    for (std::size_t i = 0; i < entries.size(); i += 2) {
        // A hash belongs to one process, and the other two lead to further meshes.
        const std::string_view name = entries[i].text();
        std::string json;
        if (name == "_hash" || name == "_root_mesh" || name == "_flatten_mapping" ||
            !pickle::append_tagged_json(json, entries[i + 1], max_attribute_bytes, [](Node) { return "null"; })) {
            json = name == "_flatten_mapping" ? R"({"dict":[]})" : "null";
        }
        attributes.push_back(Json::array({printable(name), parse_json(json)}));
    }
    return Json{{"tensor", printable(node.arguments()[1].name())},
                {"spec", printable(spec.name())},
                {"placements", printable(placement.substr(0, placement.rfind('.')))},
                {"orders_shards", spec.state().find("shard_order").has_value()},
                {"mesh", printable(mesh.name())},
                {"attributes", std::move(attributes)}}
        .dump();
}

} // namespace shardscope::torch
