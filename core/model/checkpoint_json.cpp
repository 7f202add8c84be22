#include "core/model/checkpoint_json.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/model/tree_stream.hpp"

#include <nlohmann/json.hpp>

#include <charconv>

namespace shardscope {
namespace {

template <typename T>
T known(std::optional<T> parsed, std::string_view what, const Json& found)
{
    if (!parsed) {
        fail(ErrorKind::Corrupt, "{:.60} is not a valid {}", found.dump(), what);
    }
    return *std::move(parsed);
}

const std::string& string_in(const Json& json)
{
    return json.get_ref<const std::string&>();
}

struct Tagged {
    Json operator()(std::monostate /*null*/) const { return {{"null", nullptr}}; }
    Json operator()(bool flag) const { return {{"bool", flag}}; }
    Json operator()(std::int64_t number) const { return {{"int", std::to_string(number)}}; }
    Json operator()(const BigInteger& number) const { return {{"int", number.decimal}}; }
    Json operator()(double number) const { return {{"float", fmt::format("{}", number)}}; }
    Json operator()(const Bytes& bytes) const { return {{"bytes", to_hex(bytes.data)}}; }
    Json operator()(EmptyContainer empty) const { return {{"empty", name_of(empty.kind)}}; }
    Json operator()(const std::string& text) const
    {
        return is_utf8(text) ? Json{{"str", text}} : (*this)(Bytes{text});
    }

    Json operator()(const StringArray& array) const
    {
        Json items = Json::array();
        for (const std::string& item : array.items) {
            items.push_back(is_utf8(item) ? Json(item) : (*this)(Bytes{item}));
        }
        return {{"strings", {{"shape", array.shape}, {"items", std::move(items)}}}};
    }
};

std::optional<Value> integer_from(const std::string& decimal)
{
    if (const auto small = parse_integer(decimal)) {
        return *small;
    }
    const std::string_view digits = std::string_view(decimal).substr(decimal.starts_with('-') ? 1 : 0);
    if (digits.empty() || digits[0] == '0' || digits.find_first_not_of("0123456789") != std::string_view::npos) {
        return std::nullopt;
    }
    return BigInteger{decimal};
}

std::optional<Value> float_from(const std::string& text)
{
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    return error == std::errc{} && end == text.data() + text.size() ? std::optional<Value>(number) : std::nullopt;
}

Value value_from(const Json& json)
{
    const auto bytes_from = [](const Json& tagged) {
        return known(from_hex(string_in(tagged.at("bytes"))), "byte string", tagged);
    };
    if (json.contains("null")) {
        return {};
    }
    if (json.contains("bool")) {
        return json["bool"].get<bool>();
    }
    if (json.contains("int")) {
        return known(integer_from(string_in(json["int"])), "integer", json);
    }
    if (json.contains("float")) {
        return known(float_from(string_in(json["float"])), "float", json);
    }
    if (json.contains("str")) {
        return string_in(json["str"]);
    }
    if (json.contains("empty")) {
        return EmptyContainer{known(container_kind_named(string_in(json["empty"])), "container", json)};
    }
    if (json.contains("strings")) {
        StringArray array{json_integers(json["strings"].at("shape"))};
        validate(TensorType{DType::UInt8, array.shape});
        for (const Json& item : json_array(json["strings"].at("items"))) {
            array.items.push_back(item.is_string() ? string_in(item) : bytes_from(item));
        }
        return array;
    }
    return Bytes{bytes_from(json)};
}

Json layout_to_json(const Layout& layout)
{
    Json json = Json::object();
    for (const Shard& shard : layout.listed) {
        json["shards"].push_back(box_to_json(shard.box));
        json["shards"].back()["rank"] = shard.rank;
    }
    if (layout.is_listed()) {
        return json;
    }
    json = {{"cut", name_of(layout.cut)}, {"dimensions", Json::array()}};
    for (const DimensionCut& dimension : layout.dimensions) {
        json["dimensions"].push_back({{"axes", dimension.axes}});
        if (!dimension.fused_parts.empty()) {
            json["dimensions"].back()["fused"] = dimension.fused_parts;
        }
    }
    if (!layout.ranks.empty()) {
        json["ranks"] = layout.ranks;
    }
    return json;
}

LayoutPtr layout_from(const Json& json)
{
    Layout layout;
    if (json.contains("shards")) {
        for (const Json& shard : json_array(json["shards"])) {
            layout.listed.push_back({json_int(shard.at("rank")), box_from_json(shard)});
        }
        return std::make_shared<const Layout>(std::move(layout));
    }
    layout.cut = known(cut_rule_named(string_in(json.at("cut"))), "cutting rule", json["cut"]);
    for (const Json& dimension : json_array(json.at("dimensions"))) {
        layout.dimensions.push_back({dimension.at("axes").get<std::vector<std::string>>(),
                                     dimension.contains("fused") ? json_integers(dimension["fused"]) : Shape{}});
    }
    if (json.contains("ranks")) {
        std::ranges::transform(json_array(json["ranks"]), std::back_inserter(layout.ranks), json_int);
    }
    return layout == Layout{} ? replicated_layout() : std::make_shared<const Layout>(std::move(layout));
}

Json node_to_json(const NodeInfo& node)
{
    Json json = {{"container", name_of(node.container)}};
    if (!node.class_name.empty()) {
        json["class"] = printable(node.class_name);
    }
    if (node.key) {
        json["key"] = std::visit(Tagged{}, *node.key);
    }
    if (!node.hints.empty()) {
        json["hints"] = node.hints;
    }
    return json;
}

NodeInfo node_from(const Json& json)
{
    return {known(container_kind_named(string_in(json.at("container"))), "container", json), json.value("class", ""),
            json.contains("key") ? std::optional(value_from(json["key"])) : std::nullopt, json.value("hints", Hints{})};
}

/// `layout` is the position of its layout among those of the tree.
Json leaf_to_json(const Leaf& leaf, std::size_t layout)
{
    Json json = Json::object();
    json["path"] = leaf.path;
    json["kind"] = name_of(leaf.kind);
    if (leaf.type) {
        json["dtype"] = name_of(leaf.type->dtype);
        json["shape"] = leaf.type->shape;
        json["layout"] = layout;
    }
    if (leaf.rank) {
        json["rank"] = *leaf.rank;
    }
    if (leaf.kind == LeafKind::Value) {
        json["value"] = std::visit(Tagged{}, leaf.value);
    }
    if (!leaf.opaque_type.empty()) {
        json["opaque_type"] = printable(leaf.opaque_type);
    }
    if (leaf.opaque_shape) {
        json["opaque_shape"] = *leaf.opaque_shape;
    }
    if (leaf.tied_to) {
        json["tied_to"] = *leaf.tied_to;
    }
    if (!leaf.hints.empty()) {
        json["hints"] = leaf.hints;
    }
    return json;
}

/// The tree with an empty list of leaves. `leaf_layouts` gets the position of each leaf's layout.
Json frame_to_json(const Checkpoint& checkpoint, std::vector<std::size_t>& leaf_layouts)
{
    Json json = {{"mesh", Json::array()},     {"layouts", Json::array()},
                 {"leaves", Json::array()},   {"nodes", Json::object()},
                 {"metadata", Json::array()}, {"root", checkpoint.root ? node_to_json(*checkpoint.root) : Json()}};
    for (const MeshAxis& axis : checkpoint.mesh.axes()) {
        json["mesh"].push_back({{"name", axis.name}, {"size", axis.size}});
    }
    const auto by_value = [](const Layout* a, const Layout* b) { return a != b && *a < *b; };
    std::map<const Layout*, std::size_t, decltype(by_value)> positions(by_value);
    for (const Leaf& leaf : checkpoint.leaves) {
        leaf_layouts.push_back(0);
        if (leaf.type) {
            const auto [entry, is_new] = positions.try_emplace(leaf.layout.get(), positions.size());
            if (is_new) {
                json["layouts"].push_back(layout_to_json(*leaf.layout));
            }
            leaf_layouts.back() = entry->second;
        }
    }
    for (const auto& [path, node] : checkpoint.nodes) {
        json["nodes"][path] = node_to_json(node);
    }
    for (const auto& [key, value] : checkpoint.metadata) {
        json["metadata"].push_back(
            {{"key", is_utf8(key) ? key : printable(key)}, {"value", std::visit(Tagged{}, value)}});
    }
    return json;
}

std::optional<LeafKind> leaf_kind_named(std::string_view name)
{
    for (const LeafKind kind : {LeafKind::Tensor, LeafKind::Value, LeafKind::Opaque, LeafKind::Placeholder}) {
        if (name_of(kind) == name) {
            return kind;
        }
    }
    return std::nullopt;
}

Leaf leaf_from(const Json& json, const std::vector<LayoutPtr>& layouts)
{
    Leaf leaf{.path = string_in(json.at("path"))};
    leaf.kind = known(leaf_kind_named(string_in(json.at("kind"))), "kind of leaf", json["kind"]);
    if (json.contains("dtype")) {
        leaf.type = {known(dtype_named(string_in(json["dtype"])), "dtype", json["dtype"]),
                     json_integers(json.at("shape"))};
        const auto position = static_cast<std::size_t>(json_integer(json.at("layout")));
        leaf.layout = known(position < layouts.size() ? std::optional(layouts[position]) : std::nullopt, "layout",
                            json["layout"]);
    }
    if (json.contains("rank")) {
        leaf.rank = json_int(json["rank"]);
    }
    if (leaf.kind == LeafKind::Value) {
        leaf.value = value_from(json.at("value"));
    }
    leaf.opaque_type = json.value("opaque_type", "");
    if (json.contains("opaque_shape")) {
        leaf.opaque_shape = json_integers(json["opaque_shape"]);
    }
    if (json.contains("tied_to")) {
        leaf.tied_to = string_in(json["tied_to"]);
    }
    leaf.hints = json.value("hints", Hints{});
    return leaf;
}

} // namespace

Json box_to_json(const Box& box)
{
    // An initializer list would first make a list of each key and its value.
    Json::object_t members;
    members.emplace("offset", box.offset);
    members.emplace("shape", box.shape);
    return members;
}

Box box_from_json(const Json& json)
{
    return {json_integers(json.at("offset")), json_integers(json.at("shape"))};
}

Json tree_to_json(const Checkpoint& checkpoint)
{
    std::vector<std::size_t> layouts;
    Json json = frame_to_json(checkpoint, layouts);
    std::ranges::transform(checkpoint.leaves, layouts, std::back_inserter(json["leaves"]), leaf_to_json);
    return json;
}

StreamedList stream_tree(const Checkpoint& checkpoint, Json& json)
{
    std::vector<std::size_t> layouts;
    json = frame_to_json(checkpoint, layouts);
    return {&json["leaves"], checkpoint.leaves.size(),
            [&checkpoint, layouts = std::move(layouts)](std::string& text, std::size_t i) {
                text += leaf_to_json(checkpoint.leaves[i], layouts[i]).dump();
            }};
}

Checkpoint tree_from_json(const Json& json)
{
    Checkpoint checkpoint;
    std::vector<MeshAxis> axes;
    for (const Json& axis : json_array(json.at("mesh"))) {
        axes.push_back({string_in(axis.at("name")), json_int(axis.at("size"))});
    }
    checkpoint.mesh = Mesh(std::move(axes));

    std::vector<LayoutPtr> layouts;
    std::ranges::transform(json_array(json.at("layouts")), std::back_inserter(layouts), layout_from);
    checkpoint.leaves.reserve(json.at("leaves").size());
    for (const Json& leaf : json_array(json["leaves"])) {
        checkpoint.leaves.push_back(leaf_from(leaf, layouts));
    }
    checkpoint.root = json.at("root").is_null() ? std::nullopt : std::optional(node_from(json["root"]));
    for (const auto& [path, node] : json.at("nodes").get_ref<const Json::object_t&>()) {
        checkpoint.nodes.emplace(path, node_from(node));
    }
    for (const Json& pair : json_array(json.at("metadata"))) {
        checkpoint.metadata.emplace_back(string_in(pair.at("key")), value_from(pair.at("value")));
    }
    return checkpoint;
}

} // namespace shardscope
