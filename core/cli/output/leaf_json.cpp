#include "core/cli/output/leaf_json.hpp"

namespace shardscope::cli {

void write_leaf_name(JsonWriter& json, const Leaf& leaf)
{
    json.key("path").string(leaf.path);
    if (leaf.rank) {
        json.key("rank").integer(*leaf.rank);
    }
}

void write_leaf_type(JsonWriter& json, const Leaf& leaf)
{
    json.key("kind").string(name_of(leaf.kind));
    if (leaf.kind == LeafKind::Opaque) {
        json.key("type").string(leaf.opaque_type);
        if (leaf.opaque_shape) {
            json.key("shape").integers(*leaf.opaque_shape);
        }
    } else if (leaf.type) {
        json.key("dtype").string(name_of(leaf.type->dtype)).key("shape").integers(leaf.type->shape);
    }
}

void write_mesh(JsonWriter& json, const Mesh& mesh)
{
    json.key("ranks").integer(mesh.ranks()).key("mesh").begin_array();
    if (mesh.is_named()) {
        for (const MeshAxis& axis : mesh.axes()) {
            json.begin_object().key("name").string(axis.name).key("size").integer(axis.size).end();
        }
    }
    json.end();
}

} // namespace shardscope::cli
