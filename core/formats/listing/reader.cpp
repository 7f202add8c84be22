#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/listing/listing.hpp"
#include "core/model/checkpoint_json.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/layout_pool.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::listing {
namespace {

constexpr std::uint64_t max_listing_bytes = std::uint64_t{1} << 30U;

Mesh mesh_from(const Json& json)
{
    std::vector<MeshAxis> axes;
    for (const Json& axis : json.value("mesh", Json::array())) {
        axes.push_back({axis.at("name").get<std::string>(), json_int(axis.at("size"))});
    }
    return axes.empty() ? Mesh::unnamed(json_int(json.value("ranks", Json(1)))) : Mesh(std::move(axes));
}

/// Only its kind matters to a wanted tree, and whether it is null or empty.
Value value_from(const Json& json)
{
    if (json.is_structured() && json.empty()) {
        return EmptyContainer{json.is_array() ? ContainerKind::List : ContainerKind::Dict};
    }
    return json.is_null() ? Value{} : Value(json.dump());
}

/// The words of describe(Layout) that give a rule away: "cut on dim 1", "8 shards on dim 0" and "dp,tp".
Layout layout_described(std::string_view text, const Mesh& mesh)
{
    Layout layout;
    constexpr std::string_view on_dimension = " on dim ";
    if (const auto at = text.find(on_dimension); at != std::string_view::npos) {
        const auto dimension = parse_integer(text.substr(at + on_dimension.size()));
        if (dimension && *dimension >= 0 && std::cmp_less(*dimension, max_dimensions) && mesh.axes().size() == 1) {
            layout.dimensions.resize(*dimension + 1);
            layout.dimensions.back().axes = {mesh.axes().front().name};
            return layout;
        }
    }
    for (const std::string_view entry : text == "replicated" ? std::vector<std::string_view>{} : split(text, ',')) {
        DimensionCut& cut = layout.dimensions.emplace_back();
        for (const std::string_view axis : entry == "-" ? std::vector<std::string_view>{} : split(entry, '+')) {
            if (!mesh.find(axis)) {
                fail(ErrorKind::Unsupported,
                     "its layout '{}' does not say who holds what; make the listing with ls --json --shards", text);
            }
            cut.axes.emplace_back(axis);
        }
    }
    return layout;
}

Layout layout_from(const Json& json, const Mesh& mesh, const Shape& shape)
{
    if (!json.contains("shards")) {
        return layout_described(json.value("layout", "replicated"), mesh);
    }
    Layout listed;
    for (const Json& shard : json_array(json["shards"])) {
        listed.listed.push_back({json_int(shard.at("rank")), box_from_json(shard)});
    }
    try {
        // A rule that gives the same shards says more: it can be carried to another mesh.
        Layout rule = layout_described(json.value("layout", "replicated"), mesh);
        return !layout_fault(rule, mesh, shape) && shards_of(rule, mesh, shape) == listed.listed ? rule : listed;
    } catch (const Error&) {
        return listed;
    }
}

Leaf leaf_from(const Json& json, const Checkpoint& checkpoint, LayoutPool& layouts)
{
    Leaf leaf{.path = json.at("path").get<std::string>()};
    const std::string kind = json.value("kind", "tensor");
    if (json.contains("rank")) {
        leaf.rank = json_int(json["rank"]);
    }
    if (kind == "value") {
        leaf.kind = LeafKind::Value;
        leaf.value = value_from(json.value("value", Json("")));
        return leaf;
    }
    leaf.kind = kind == "placeholder" ? LeafKind::Placeholder : kind == "opaque" ? LeafKind::Opaque : LeafKind::Tensor;
    if (leaf.has_data()) {
        mark_damaged(leaf, say("{} is only a listing, and has no data; give it to {}", file_name(checkpoint.location),
                               option_name("like")));
    }
    if (json.contains("dtype")) {
        const auto dtype = dtype_named(json["dtype"].get<std::string>());
        if (!dtype) {
            fail(ErrorKind::Corrupt, "{} is not a dtype; spell it as NumPy does", json["dtype"].dump());
        }
        leaf.type = {*dtype, json_integers(json.at("shape"))};
        validate(*leaf.type);
        leaf.layout =
            leaf.rank ? replicated_layout() : layouts.intern(layout_from(json, checkpoint.mesh, leaf.type->shape));
        if (const auto fault = layout_fault(*leaf.layout, checkpoint.mesh, leaf.type->shape)) {
            throw Error(ErrorKind::Corrupt, *fault);
        }
    }
    return leaf;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    constexpr std::size_t longest_lead_bytes = 16;
    const bool is_json = probe.head.find('{') < longest_lead_bytes && probe.head.find('\0') == std::string::npos;
    const bool starts_like_one =
        probe.head.find("\"leaves\"") != std::string::npos || probe.head.find("\"ranks\"") != std::string::npos;
    if (!is_json || !starts_like_one || probe.head.find("\"shardscope-") != std::string::npos) {
        return nullptr;
    }
    const std::string text = read_all(*probe.file, max_listing_bytes);
    SourceBuilder builder("listing", probe.path);
    builder.checkpoint().fingerprint = Fingerprint().add(text).text();
    bool is_listing = true;
    interpret_json(probe.path, [&] {
        const Json json = parse_json(text);
        is_listing = json.contains("leaves") && !json.contains("totals");
        if (!is_listing) {
            return;
        }
        builder.checkpoint().mesh = mesh_from(json);
        LayoutPool layouts;
        for (const Json& leaf : json_array(json["leaves"])) {
            builder.add(with_context(leaf.value("path", Json()).dump(),
                                     [&] { return leaf_from(leaf, builder.checkpoint(), layouts); }));
        }
    });
    return is_listing ? std::move(builder).build() : nullptr;
}

} // namespace shardscope::listing
